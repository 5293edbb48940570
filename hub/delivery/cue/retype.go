package cue

import (
	"fmt"
	"math"
	"path"
	"regexp"
	"strconv"
	"strings"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/ast"
	"cuelang.org/go/cue/cuecontext"
	cueerrors "cuelang.org/go/cue/errors"
	"cuelang.org/go/cue/format"
	"cuelang.org/go/cue/literal"
	"cuelang.org/go/cue/token"
)

// buildPackage evaluates the package with its values. Values arrive as JSON, which has no bytes, and an API server stores 1.0
// as 1. So where the module refuses a value only for such a difference in type, buildPackage gives it the other type, and
// evaluates the package again.
func (e *evaluation) buildPackage() (cue.Value, error) {
	retyped := map[int]bool{}
	for {
		root, err := e.build(".:"+e.pkg, "name="+e.Name, "namespace="+e.Namespace)
		if err != nil {
			return root, err
		}
		changed, err := e.retypeValues(e.typeMismatches(root), retyped)
		if err != nil || !changed {
			return root, err
		}
		// A context keeps everything that it has evaluated.
		e.cue = cuecontext.New()
	}
}

// typeMismatch is a place in the merged values, with a kind of literal that CUE has refused there.
type typeMismatch struct {
	offset int
	kind   token.Token
}

// mismatchPattern matches CUE's message about two conflicting types. CUE exports no types or codes for its errors.
var mismatchPattern = regexp.MustCompile(`\(mismatched types \S+ and \S+\)$`)

// typeMismatches returns the places in the merged values where an int meets a float, or a string meets bytes.
func (e *evaluation) typeMismatches(root cue.Value) map[typeMismatch]bool {
	found := map[typeMismatch]bool{}
	for _, err := range cueerrors.Errors(root.Validate()) {
		text, args := err.Msg()
		for _, kind := range refusedKinds(fmt.Sprintf(text, args...)) {
			for _, at := range cueerrors.Positions(err) {
				if at.Filename() == mountedPath(path.Join(e.dir, e.order.mergedFile())) {
					found[typeMismatch{offset: at.Offset(), kind: kind}] = true
				}
			}
		}
	}
	return found
}

// refusedKinds returns the kinds of literal that an error message may be about, if another type would resolve the error.
func refusedKinds(message string) []token.Token {
	types := mismatchPattern.FindString(message)
	switch {
	case strings.Contains(types, "int") && strings.Contains(types, "float"):
		return []token.Token{token.INT, token.FLOAT}
	case strings.Contains(types, "string") && strings.Contains(types, "bytes"):
		return []token.Token{token.STRING}
	default:
		return nil
	}
}

// retypeValues rewrites the refused literals in the merged values, and reports whether it has changed any.
// retyped records the literals that have been changed, by their number within the file, so that none changes twice.
func (e *evaluation) retypeValues(refused map[typeMismatch]bool, retyped map[int]bool) (changed bool, _ error) {
	if len(refused) == 0 {
		return false, nil
	}
	file, err := e.parse(e.order.mergedFile())
	if err != nil {
		return false, err
	}
	number := 0
	ast.Walk(file, nil, func(node ast.Node) {
		value, isLiteral := node.(*ast.BasicLit)
		if !isLiteral {
			return
		}
		number++
		// CUE places a negative number at its sign, which is not part of the literal.
		offset := value.Pos().Offset()
		isRefused := refused[typeMismatch{offset, value.Kind}] || refused[typeMismatch{offset - 1, value.Kind}]
		if other := inOtherType(value); isRefused && other != "" && !retyped[number] {
			value.Value = other
			retyped[number] = true
			changed = true
		}
	})
	e.files.MapFS[path.Join(e.dir, e.order.mergedFile())].Data, err = format.Node(file)
	return changed, err
}

// inOtherType spells an int as a float, a whole float as an int, and a string as bytes. It returns "" for anything else.
func inOtherType(value *ast.BasicLit) string {
	switch value.Kind {
	case token.INT:
		return value.Value + ".0"
	case token.FLOAT:
		const largestExact = 1 << 53
		if number, err := strconv.ParseFloat(value.Value, 64); err == nil && number == math.Trunc(number) && number < largestExact {
			return strconv.FormatFloat(number, 'f', 0, 64)
		}
	case token.STRING:
		if text, err := literal.Unquote(value.Value); err == nil {
			return literal.Bytes.Quote(text)
		}
	}
	return ""
}
