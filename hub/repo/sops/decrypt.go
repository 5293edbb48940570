package sops

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"filippo.io/age"
	"filippo.io/age/armor"
	"github.com/getsops/sops/v3"
	sopsaes "github.com/getsops/sops/v3/aes"
	sopsage "github.com/getsops/sops/v3/age"
	sopsyaml "github.com/getsops/sops/v3/stores/yaml"

	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/textfile"
	"tideway.dev/tideway/spoke/manifest"
)

// ErrNoKey says that a Decrypter has no age identity at all.
var ErrNoKey = errors.New("it is encrypted: pass --age-key-file")

// ErrOtherKey says that a file is encrypted for none of a Decrypter's identities.
var ErrOtherKey = errors.New("pass that key in --age-key-file")

// Decrypter decrypts SOPS files with a user's age identities, which are private keys. Unlike sops itself, it runs no
// plugin and contacts no key service. No error quotes a decrypted value. The zero Decrypter returns ErrNoKey.
//
// The errors call the object "it", because the command line prints them after the object's name.
type Decrypter struct{ identities []age.Identity }

// NewDecrypter returns a Decrypter for the identities in a key file, as age-keygen writes it. Lines may be indented.
func NewDecrypter(keys []byte) (Decrypter, error) {
	var trimmed bytes.Buffer
	for line := range bytes.Lines(textfile.Decode(keys)) {
		fmt.Fprintf(&trimmed, "%s\n", bytes.TrimSpace(line))
	}
	identities, err := age.ParseIdentities(&trimmed)
	if err != nil {
		return Decrypter{}, errors.New("it is not a list of age identities: give the file that age-keygen writes, as UTF-8")
	}
	return Decrypter{identities: identities}, nil
}

// Decrypt returns the object with the given identity from a SOPS file, and the text of the file's recovery record.
// It fails if the file's MAC is wrong, which means that the file was edited after it was encrypted.
func (d Decrypter) Decrypt(file []byte, id manifest.Identity) (_ manifest.Fields, record string, _ error) {
	decrypted, err := d.decryptFile(file)
	if err != nil {
		return nil, "", err
	}
	if !decrypted.intact {
		return nil, "", errors.New("its file has been changed without sops, so its MAC is wrong: take an earlier commit")
	}
	for _, fields := range decrypted.documents {
		if found, _ := manifest.IdentityOf(fields); found == id {
			return fields, decrypted.record, nil
		}
	}
	return nil, "", errors.New("its name is encrypted too: decrypt it with sops")
}

// DecryptRendered decrypts an object that kustomize has rendered from a SOPS file. Rendering can change the object,
// so the MAC is not checked. Flux does the same.
func (d Decrypter) DecryptRendered(object manifest.Fields) (manifest.Fields, error) {
	text, err := manifest.Marshal(object)
	if err != nil {
		return nil, err
	}
	decrypted, err := d.decryptFile(text)
	if err != nil {
		return nil, err
	}
	return decrypted.documents[0], nil
}

// decryptedFile is the content of a SOPS file.
type decryptedFile struct {
	// documents lack their digest annotations.
	documents []manifest.Fields
	record    string
	// intact is true if the MAC is right.
	intact bool
}

func (d Decrypter) decryptFile(file []byte) (decrypted decryptedFile, _ error) {
	if len(d.identities) == 0 {
		return decrypted, ErrNoKey
	}
	file, encryptedRecord := manifest.CutRecord(textfile.Decode(file))
	tree, err := new(sopsyaml.Store).LoadEncryptedFile(file)
	if err != nil {
		return decrypted, errors.New("it is not a file that sops can read")
	}
	key, err := d.dataKey(slices.Concat(tree.Metadata.KeyGroups...))
	if err != nil {
		return decrypted, err
	}
	cipher := sopsaes.NewCipher()
	mac, err := tree.Decrypt(key, cipher)
	if err != nil {
		return decrypted, errors.New("one of its values cannot be decrypted: take an earlier commit")
	}
	for _, branch := range tree.Branches {
		text, err := json.Marshal(withoutComments(branch))
		fields, decodeErr := manifest.Decode(text)
		if err != nil || decodeErr != nil {
			return decrypted, errors.New("its decrypted content is not a Kubernetes object")
		}
		annotations := manifest.Get[manifest.Fields](fields, "metadata", "annotations")
		delete(annotations, manifest.DigestAnnotation)
		if len(annotations) == 0 {
			delete(manifest.Get[manifest.Fields](fields, "metadata"), "annotations")
		}
		decrypted.documents = append(decrypted.documents, fields)
	}
	recorded, err := cipher.Decrypt(tree.Metadata.MessageAuthenticationCode, key, tree.Metadata.LastModified.Format(time.RFC3339))
	decrypted.intact = err == nil && recorded == mac
	record, err := cipher.Decrypt(encryptedRecord, key, manifest.RecordPrefix)
	if err != nil {
		return decrypted, errors.New("its recovery record cannot be decrypted: take an earlier commit, or remove the record's line")
	}
	decrypted.record, _ = record.(string)
	return decrypted, nil
}

// dataKey returns the key that a file's values are encrypted with. The file has a copy of that key for each recipient,
// and dataKey decrypts the first copy for which the Decrypter has an identity.
func (d Decrypter) dataKey(keys sops.KeyGroup) ([]byte, error) {
	var recipients []string
	for _, key := range keys {
		ageKey, ok := key.(*sopsage.MasterKey)
		if !ok {
			continue
		}
		plain, err := age.Decrypt(armor.NewReader(strings.NewReader(ageKey.EncryptedKey)), d.identities...)
		if err == nil {
			return io.ReadAll(plain)
		}
		recipients = append(recipients, phrase.Line(ageKey.Recipient))
	}
	if len(recipients) == 0 {
		return nil, errors.New("it is not encrypted with age: decrypt it with sops")
	}
	return nil, fmt.Errorf("it is encrypted for %s: %w", phrase.List(recipients, ", "), ErrOtherKey)
}

// withoutComments converts sops' representation to plain maps and lists, and drops the YAML comments that sops keeps as items.
func withoutComments(value manifest.Value) manifest.Value {
	switch value := value.(type) {
	case sops.TreeBranch:
		fields := manifest.Fields{}
		for _, item := range value {
			if _, isComment := item.Key.(sops.Comment); !isComment {
				fields[fmt.Sprint(item.Key)] = withoutComments(item.Value)
			}
		}
		return fields
	case manifest.List:
		list := manifest.List{}
		for _, item := range value {
			if _, isComment := item.(sops.Comment); !isComment {
				list = append(list, withoutComments(item))
			}
		}
		return list
	default:
		return value
	}
}
