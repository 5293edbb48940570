package postbuild

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"github.com/fluxcd/pkg/envsubst/parse"
	"go.yaml.in/yaml/v2"

	"tideway.dev/tideway/spoke/manifest"
)

// maxExpressionLength limits the search for the brace that ends an expression.
const maxExpressionLength = 4096

// errUnusableTemplate stands in for the errors of envsubst and the YAML parser, which could quote a value.
var errUnusableTemplate = errors.New("substitution fails for this text")

// defaultOperators give a variable's value as it is, unless the value is empty. Flux's envsubst treats them all alike.
var defaultOperators = []string{"", "=", ":=", ":-", ":?", ":+"}

// piece is a run of literal text, an escaped dollar sign, or one expression such as ${name:=default}.
type piece struct {
	// written is the spelling in the document, and text is what envsubst makes of that spelling.
	written, text string
	// variables is empty for a literal. For an expression, it starts with the expression's own variable, followed by nested ones.
	variables []string
	// settable is true for an expression that gives its variable's value unchanged.
	settable bool
}

func (p piece) isExpression() bool { return len(p.variables) > 0 }

// template is a string of a document, split into pieces. The expressions have no text until the template is evaluated.
type template []piece

// IsTemplate reports whether envsubst would alter a text, or fail on it.
func IsTemplate(text string) bool {
	return strings.Contains(text, "${") || strings.Contains(text, "$$")
}

// HasTemplate reports whether IsTemplate is true for any string or key inside a value.
func HasTemplate(value manifest.Value) bool { return anyText(value, IsTemplate) }

// anyText reports whether test is true for any string or key inside a value.
func anyText(value manifest.Value, test func(string) bool) bool {
	switch value := value.(type) {
	case string:
		return test(value)
	case manifest.List:
		return slices.ContainsFunc(value, func(item manifest.Value) bool { return anyText(item, test) })
	case manifest.Fields:
		for key, field := range value {
			if test(key) || anyText(field, test) {
				return true
			}
		}
	}
	return false
}

// needsEscape matches the runs of dollar signs that envsubst would not leave alone.
var needsEscape = regexp.MustCompile(`\$+\{|\$\$+`)

// Escape returns the spelling that envsubst turns into text. A single dollar sign, as in $HOME, stays as it is.
func Escape(text string) string {
	return needsEscape.ReplaceAllStringFunc(text, func(run string) string { return strings.ReplaceAll(run, "$", "$$") })
}

// EscapeValue returns a copy of a value with every string and key escaped.
func EscapeValue(value manifest.Value) manifest.Value {
	switch value := value.(type) {
	case string:
		return Escape(value)
	case manifest.List:
		list := make(manifest.List, len(value))
		for i, item := range value {
			list[i] = EscapeValue(item)
		}
		return list
	case manifest.Fields:
		fields := make(manifest.Fields, len(value))
		for key, field := range value {
			fields[Escape(key)] = EscapeValue(field)
		}
		return fields
	}
	return value
}

// parseTemplate splits a text into pieces. The library parses the expressions, but does not say where each one is in the text.
func parseTemplate(written string) (t template, _ error) {
	for written != "" {
		var next piece
		switch {
		case strings.HasPrefix(written, "$$"):
			next = piece{written: "$$", text: "$"}
		case strings.HasPrefix(written, "${"):
			var found bool
			next, found = leadingExpression(written)
			if !found {
				return nil, errUnusableTemplate
			}
		default:
			literal := written
			if dollar := strings.IndexByte(written[1:], '$'); dollar >= 0 {
				literal = written[:dollar+1]
			}
			next = piece{written: literal, text: literal}
		}
		t = append(t, next)
		written = written[len(next.written):]
	}
	return t, nil
}

// leadingExpression returns the expression that a text starts with, which ends at the first brace at which it parses.
func leadingExpression(written string) (piece, bool) {
	for end := range min(len(written), maxExpressionLength) {
		if written[end] != '}' {
			continue
		}
		tree, err := parse.Parse(written[:end+1])
		if function, isFunction := tree.Root.(*parse.FuncNode); err == nil && isFunction {
			return piece{written: written[:end+1], variables: variablesOf(function), settable: slices.Contains(defaultOperators, function.Name)}, true
		}
	}
	return piece{}, false
}

func variablesOf(function *parse.FuncNode) []string {
	names := []string{function.Param}
	for _, argument := range function.Args {
		if nested, ok := argument.(*parse.FuncNode); ok {
			names = append(names, variablesOf(nested)...)
		}
	}
	return names
}

// VariablesIn returns the sorted names of the variables that the strings and keys inside a value use.
func VariablesIn(value manifest.Value) (names []string) {
	anyText(value, func(text string) bool {
		t, _ := parseTemplate(text)
		names = append(names, t.variables()...)
		return false
	})
	slices.Sort(names)
	return slices.Compact(names)
}

func (t template) variables() (names []string) {
	for _, p := range t {
		names = append(names, p.variables...)
	}
	return names
}

func (t template) hasExpression() bool { return slices.ContainsFunc(t, piece.isExpression) }

func (t template) hasLiteral() bool {
	return slices.ContainsFunc(t, func(p piece) bool { return !p.isExpression() })
}

func (t template) usesHidden(v Variables) bool { return slices.ContainsFunc(t.variables(), v.hides) }

// evaluate returns a copy of the template in which each expression has its text.
func (t template) evaluate(v Variables) template {
	t = slices.Clone(t)
	for i, p := range t {
		if p.isExpression() {
			// The expression has parsed before, and every variable counts as set, so there is no error.
			t[i].text, _ = envsubst.Eval(p.written, func(name string) (string, bool) { return v.value(name), true })
		}
	}
	return t
}

// text returns what envsubst makes of an evaluated template.
func (t template) text() string {
	var text strings.Builder
	for _, p := range t {
		text.WriteString(p.text)
	}
	return text.String()
}

// String returns the template's spelling. A single dollar sign at the end of a piece is escaped if the next piece would give it a meaning.
func (t template) String() string {
	var written strings.Builder
	endsInSingleDollar := false
	for _, p := range t {
		if p.written == "" {
			continue
		}
		if endsInSingleDollar && (p.written[0] == '$' || p.written[0] == '{') {
			written.WriteByte('$')
		}
		written.WriteString(p.written)
		endsInSingleDollar = (len(p.written)-len(strings.TrimRight(p.written, "$")))%2 == 1
	}
	return written.String()
}

// match reports whether some values of the variables give text, and returns the parts of text that the expressions stand for.
func (t template) match(text string) (substituted []string, fits bool) {
	literals := []string{""}
	for _, p := range t {
		if p.isExpression() {
			literals = append(literals, "")
		} else {
			literals[len(literals)-1] += p.text
		}
	}
	if len(literals) == 1 {
		return nil, literals[0] == text
	}
	rest, fits := strings.CutPrefix(text, literals[0])
	if !fits {
		return nil, false
	}
	for _, literal := range literals[1 : len(literals)-1] {
		var part string
		part, rest, fits = strings.Cut(rest, literal)
		if !fits {
			return nil, false
		}
		substituted = append(substituted, part)
	}
	last, fits := strings.CutSuffix(rest, literals[len(literals)-1])
	return append(substituted, last), fits
}

// render returns the value that Flux makes of a string in a document. Flux substitutes in the YAML text that it has printed,
// whatever quotes the file has. So the result may be a number, a bool, a list, a map or nil.
func render(written string, v Variables) (manifest.Value, error) {
	t, err := parseTemplate(written)
	if err != nil {
		return nil, err
	}
	if !t.hasExpression() {
		return t.text(), nil
	}
	printed, err := yaml.Marshal(map[string]string{"value": written})
	if err != nil {
		return nil, errUnusableTemplate
	}
	t, err = parseTemplate(string(printed))
	if err != nil {
		return nil, err
	}
	fields, err := manifest.Parse([]byte(t.evaluate(v).text()))
	if err != nil {
		return nil, errUnusableTemplate
	}
	return fields["value"], nil
}
