package yamledit

import (
	"crypto/sha256"
	"encoding/json"

	"tideway.dev/tideway/spoke/manifest"
)

// minMemoDocuments is the number of documents from which on a file is worth a Memo.
const minMemoDocuments = 200

// Memo holds the documents of a file as JSON, which takes about as much memory as the file and is read many times faster
// than YAML. With it, parsing the next version of the file costs little for the unchanged documents. The zero Memo is empty.
type Memo struct {
	byText map[[sha256.Size]byte]memoDocument
	size   int
}

type memoDocument struct {
	json []byte
	// linesAbove is the number of lines in the document's text before its value starts.
	linesAbove int
}

// Size returns the number of bytes that the Memo holds. It is zero for a file with few documents.
func (m Memo) Size() int { return m.size }

// parseWithMemo is parseDocument with the help of the file's previous Memo. It adds the document to next.
func (f *ParsedFile) parseWithMemo(text []byte, line int, previous Memo, next *Memo) Document {
	key := sha256.Sum256(text)
	known, ok := previous.byText[key]
	if ok {
		if fields, err := manifest.Decode(known.json); err == nil {
			next.add(key, known)
			return Document{Text: text, Line: line + known.linesAbove, Value: fields}
		}
	}
	doc := f.parseDocument(text, line)
	if fields, isMap := doc.Value.(manifest.Fields); isMap && doc.ItemLines == nil && !f.json {
		if encoded, err := json.Marshal(fields); err == nil {
			next.add(key, memoDocument{json: encoded, linesAbove: doc.Line - line})
		}
	}
	return doc
}

func (m *Memo) add(key [sha256.Size]byte, doc memoDocument) {
	if m.byText == nil {
		m.byText = map[[sha256.Size]byte]memoDocument{}
	}
	m.byText[key] = doc
	m.size += len(key) + len(doc.json)
}
