package folder

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/kustomize/api/konfig"

	"tideway.dev/tideway/hub/repo/git"
	"tideway.dev/tideway/hub/repo/yamledit"
	"tideway.dev/tideway/internal/gencache"
	"tideway.dev/tideway/spoke/manifest"
)

// KustomizationStem is a part of every name that a kustomization's file may have. A git.Difference for ReadOwnFiles has
// to keep the files with such names, and a git.ChangeList for a Prefilter has to seek them.
const KustomizationStem = "ustomization"

// maxRemembered bounds the number of files whose Relevance a Prefilter remembers.
const maxRemembered = 1 << 16

// Relevance says whether some changed files can concern a wanted object. A higher value rules out less.
type Relevance uint8

const (
	// Irrelevant files are Tideway's own, and describe other objects.
	Irrelevant Relevance = iota
	// RelevantIfKustomized files describe no wanted object themselves, but any kustomization of the folder may read them.
	RelevantIfKustomized
	// Relevant files have to be parsed.
	Relevant
)

// Prefilter rules out, without parsing YAML, most of the commits that change none of the wanted objects.
// It is safe for concurrent use.
type Prefilter struct {
	wanted func(manifest.Identity) bool
	words  []string
	// judged saves reading a file twice: as it is before one commit, and as it is after an older one.
	judged *gencache.Cache[git.ID, Relevance]
}

// NewPrefilter returns a Prefilter for the objects that wanted accepts. Unless words is empty, each such object has one
// of the words as its name or its namespace.
func NewPrefilter(wanted func(manifest.Identity) bool, words []string) *Prefilter {
	return &Prefilter{wanted: wanted, words: words, judged: gencache.New[git.ID](maxRemembered, func(Relevance) int { return 1 })}
}

// Judge returns the Relevance of one file of a list. The result does not hold for a folder in which the list has a match
// for KustomizationStem, because a kustomization can rename the objects in the files below it.
func (p *Prefilter) Judge(list git.ChangeList, changed git.ChangedPath) Relevance {
	name := changed.Path
	base := path.Base(name)
	if base == ignoreFile || base == chartFile || base == MarkerFile {
		return Relevant
	}
	var relevance Relevance
	for _, file := range [...]git.File{{Path: name, ID: changed.After}, {Path: name, ID: changed.Before}} {
		if file.ID.IsZero() {
			continue
		}
		if !hasManifestExtension(name) {
			relevance = RelevantIfKustomized
			continue
		}
		ofFile, known := p.judged.Get(file.ID)
		if !known {
			ofFile = p.judgeContent(list.Contents, file)
			p.judged.Put(file.ID, ofFile)
		}
		relevance = max(relevance, ofFile)
	}
	return relevance
}

var kustomizationFiles = konfig.RecognizedKustomizationFileNames()

// IsKustomized reports whether a directory has a kustomization anywhere in it.
func IsKustomized(dir git.Dir) bool {
	for file := range dir.Files() {
		if slices.Contains(kustomizationFiles, path.Base(file.Path)) {
			return true
		}
	}
	return false
}

// MayHoldObjects reports whether a file's name is that of a manifest or of a kustomization.
func MayHoldObjects(name string) bool {
	return hasManifestExtension(name) || slices.Contains(kustomizationFiles, path.Base(name))
}

func (p *Prefilter) judgeContent(dir git.Dir, file git.File) Relevance {
	text, err := dir.ReadAtMost(file, yamledit.MaxFileSize)
	if err != nil || len(text) == yamledit.MaxFileSize {
		return Relevant
	}
	id, isKnown := identityInHeader(text)
	switch {
	case isKnown && p.wanted(id), !isKnown && p.mayMentionWord(text):
		return Relevant
	case isKnown && bytes.HasPrefix(text, []byte(manifest.Mark)):
		return Irrelevant
	default:
		return RelevantIfKustomized
	}
}

// mayMentionWord reports whether a text may have one of the words, also as UTF-16, with escapes or in a tagged value.
func (p *Prefilter) mayMentionWord(text []byte) bool {
	contains := func(word string) bool { return bytes.Contains(text, []byte(word)) }
	return len(p.words) == 0 || slices.ContainsFunc(p.words, contains) ||
		slices.ContainsFunc([]string{"\x00", `\x`, `\u`, `\U`, "\\\n", "\\\r", "binary"}, contains)
}

// identityInHeader returns the only object that a text can describe, if the text is one document that starts with its
// apiVersion, kind, name and namespace. It does not check that the rest of the text parses.
func identityInHeader(text []byte) (id manifest.Identity, isKnown bool) {
	for bytes.HasPrefix(text, []byte("#")) || bytes.HasPrefix(text, []byte("---\n")) {
		var line []byte
		line, text, _ = bytes.Cut(text, []byte("\n"))
		if bytes.IndexByte(line, '\r') >= 0 {
			return id, false
		}
	}
	if bytes.Contains(text, []byte("---")) && bytes.Contains(text, []byte("\n---")) || bytes.IndexByte(text, '\r') >= 0 {
		return id, false
	}
	// take removes the next line if that has the key, and returns its value if the value needs no parser.
	take := func(key string) string {
		rest, found := bytes.CutPrefix(text, []byte(key))
		line, after, _ := bytes.Cut(rest, []byte("\n"))
		value := bytes.Trim(line, `"`)
		if !found || bytes.ContainsFunc(value, isSpecialInHeader) {
			return ""
		}
		text = after
		return string(value)
	}
	apiVersion, kind := take("apiVersion: "), take("kind: ")
	id = manifest.Identity{GroupKind: schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind(), Name: take("metadata:\n  name: ")}
	id.Namespace = take("  namespace: ")
	hasOtherNamespace := id.Namespace == "" && bytes.Contains(text, []byte("namespace"))
	return id, apiVersion != "" && kind != "" && id.Name != "" && !hasOtherNamespace && !strings.HasSuffix(kind, "List")
}

func isSpecialInHeader(r rune) bool {
	isPlain := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || strings.ContainsRune("-./:_", r)
	return !isPlain
}
