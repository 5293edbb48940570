// Package credscan finds the credentials in Kubernetes objects other than Secrets, so that none reaches Git or a screen
// in the clear. docs/credentials.md describes the same rules for users.
//
// A value is a credential if a table of kinds and fields says so (kinds.go), if it stands under a name such as "password"
// (fields.go, names.go, values.go), or if it has the shape of one: a URL with a password, a private key (text.go), or a token that
// the Gitleaks rule set knows (vendors.go). The result depends on the object alone.
package credscan

import (
	"slices"
	"strconv"
	"strings"

	"tideway.dev/tideway/spoke/manifest"
)

// Finding is a value of an object that is a credential, or a text that holds credentials.
type Finding struct {
	// Pointer is the JSON pointer to the value.
	Pointer string

	text string
	// spans are the credentials in text. They may overlap.
	spans []span
}

// span is a range of bytes in a text.
type span struct{ start, end int }

// Secrets returns the credentials themselves, so that a caller can tell whether two objects have the same ones.
func (f Finding) Secrets() (secrets []string) {
	for _, s := range f.spans {
		secrets = append(secrets, f.text[s.start:s.end])
	}
	return secrets
}

// Find returns the credentials in an object, sorted by pointer. The object may be nil.
func Find(object manifest.Fields) []Finding {
	s := scanner{rules: rulesOf(object)}
	s.visitMap(object, "", byName)
	slices.SortFunc(s.findings, func(a, b Finding) int { return strings.Compare(a.Pointer, b.Pointer) })
	return s.findings
}

// Pointers returns the pointers to the credentials in a manifest, and in the status that is kept with it, which may be nil.
func Pointers(object, status manifest.Fields) (pointers []string) {
	findings := Find(object)
	if status != nil {
		findings = append(findings, Find(manifest.Fields{"status": status})...)
	}
	for _, finding := range findings {
		pointers = append(pointers, finding.Pointer)
	}
	return pointers
}

// treatment says how the values in a part of an object are judged.
type treatment int

const (
	// byName judges a value by the name that it stands under, and by its shape.
	byName treatment = iota
	// byShape is for the parts whose values only name other things, such as labels and references.
	byShape
	// always takes every value for a credential, unless the value is a reference.
	always
	// never is for ciphertext, and for schemas with their examples.
	never
)

// scanner walks through one object.
type scanner struct {
	rules []fieldRule
	// path has the keys and indexes that lead to the current value.
	path     []string
	findings []Finding
}

// visit scans the value under a key or an index. name is what the value is called, which is often the key itself.
func (s *scanner) visit(token, name string, value manifest.Value, how treatment) {
	s.path = append(s.path, token)
	defer func() { s.path = s.path[:len(s.path)-1] }()
	for _, rule := range s.rules {
		if slices.Equal(rule.path, s.path) {
			how = rule.how
		}
	}
	if how == never {
		return
	}
	switch value := value.(type) {
	case manifest.Fields:
		s.visitMap(value, name, how)
	case manifest.List:
		for i, item := range value {
			s.visit(strconv.Itoa(i), itemName(name, manifest.At(value, i-1), item), item, how)
		}
	case string:
		s.visitText(name, value, how)
	case int64:
		s.visitText(name, strconv.FormatInt(value, 10), how)
	}
}

func (s *scanner) visitMap(fields manifest.Fields, name string, how treatment) {
	for key, value := range fields {
		s.visit(key, fieldName(name, key, fields), value, treatmentUnder(name, key, fields, how))
	}
}

func (s *scanner) visitText(name, text string, how treatment) {
	var spans []span
	if how == always && !isHarmless(text) || how == byName && classOf(name).matches(text) {
		spans = []span{{0, len(text)}}
	} else {
		spans = findInText(text)
	}
	if len(spans) == 0 {
		return
	}
	pointer := ""
	for _, token := range s.path {
		pointer = manifest.ChildPointer(pointer, token)
	}
	s.findings = append(s.findings, Finding{Pointer: pointer, text: text, spans: spans})
}

// treatmentUnder returns the treatment of the value under a key, in a map that is called mapName and has the treatment how.
func treatmentUnder(mapName, key string, fields manifest.Fields, how treatment) treatment {
	switch {
	case key == "stringData", key == "secureJsonData",
		key == "data" && (fields["kind"] == "Secret" || mapName == "secret" && hasOnlyTexts(fields[key])):
		// Many kinds and charts carry whole Secrets. Grafana keeps a data source's credentials in secureJsonData.
		return always
	case key == "labels", key == "matchLabels", key == "selector", key == "nodeSelector", key == "valueFrom", key == "tolerations",
		strings.HasSuffix(key, "Ref"):
		return byShape
	default:
		return how
	}
}

// hasOnlyTexts reports whether a value is a map of strings, as a Secret's data is. Anything else describes where to get the data.
func hasOnlyTexts(value manifest.Value) bool {
	fields, isMap := value.(manifest.Fields)
	for _, field := range fields {
		if _, isText := field.(string); !isText {
			return false
		}
	}
	return isMap
}
