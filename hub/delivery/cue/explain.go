package cue

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	cueerrors "cuelang.org/go/cue/errors"

	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/internal/redact"
)

// explain words CUE's errors as the field, the constraint and its place. It returns nil for nil.
func (e *evaluation) explain(reason string, err error) error {
	if err == nil {
		return nil
	}
	if _, fromCUE := errors.AsType[cueerrors.Error](err); !fromCUE {
		return problem.New(reason, "%s", phrase.Line(e.hideSecrets(err.Error())))
	}
	var lines []string
	for _, one := range cueerrors.Errors(err) {
		if line := e.describe(one); line != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	// That a value is not the default says less than any other cause.
	slices.SortStableFunc(lines, func(a, b string) int { return rank(a) - rank(b) })
	if len(lines) == 0 {
		lines = append(lines, e.hideSecrets(err.Error()))
	}
	return problem.New(reason, "%s", phrase.Line(phrase.List(lines, "; ")))
}

func rank(line string) int { return min(strings.Count(line, ": conflicting values "), 1) }

func (e *evaluation) describe(err cueerrors.Error) string {
	var parts []string
	if field := strings.Join(err.Path(), "."); field != "" {
		parts = append(parts, e.hideSecrets(field))
	}
	for cause := error(err); cause != nil; cause = errors.Unwrap(cause) {
		inner, ok := cause.(cueerrors.Error) //nolint:errorlint // The loop unwraps.
		if !ok {
			parts = append(parts, e.hideSecrets(cause.Error()))
			break
		}
		format, args := inner.Msg()
		if strings.Contains(format, "errors in empty disjunction") {
			return ""
		}
		if format != "" {
			parts = append(parts, e.hideSecrets(strings.TrimSuffix(fmt.Sprintf(format, args...), ": "), e.wordsOf(format, len(args))...))
		}
	}
	line := strings.Join(parts, ": ")
	for _, at := range cueerrors.Positions(err) {
		if name := filepath.ToSlash(strings.TrimPrefix(at.Filename(), mountedPath("")+string(filepath.Separator))); e.files.MapFS[name] != nil && path.Base(name) != mergedFile {
			return fmt.Sprintf("%s (%s:%d)", line, strings.TrimPrefix(name, moduleDir+"/"), at.Line())
		}
	}
	return line
}

var word = regexp.MustCompile(`[\pL\pN]+`)

// cueOwnWords is what CUE says of its own accord.
const cueOwnWords = "hidden null bool int float number string bytes list struct true false field not allowed is required but present"

// wordsOf returns CUE's own words in a format. One without arguments may be a module's own error, made of values.
func (e *evaluation) wordsOf(format string, args int) []string {
	if args == 0 {
		return nil
	}
	return word.FindAllString(regexp.MustCompile(`%\W*\w`).ReplaceAllString(format, " "), -1)
}

// hideSecrets hides the secrets. A module may have derived anything from them, so while there are any, it also hides
// each word that is not in the module's files, or a key of the values.
func (e *evaluation) hideSecrets(text string, known ...string) string {
	text = strings.ReplaceAll(text, mountedPath(moduleDir)+string(filepath.Separator), "")
	if len(e.Secrets) == 0 {
		return text
	}
	if e.publicWords == nil {
		e.publicWords = map[string]bool{}
		allow := func(text string) {
			for _, w := range word.FindAllString(text, -1) {
				e.publicWords[w] = true
			}
		}
		allow(cueOwnWords)
		allow(strings.Join(jsonKey.FindAllString(string(e.Values), -1), " "))
		for name, file := range e.files.MapFS {
			if path.Ext(name) == ".cue" && path.Base(name) != mergedFile {
				allow(name + " " + string(file.Data))
			}
		}
	}
	return word.ReplaceAllStringFunc(e.Secrets.Hide(text), func(w string) string {
		if e.publicWords[w] || slices.Contains(known, w) {
			return w
		}
		return redact.Mark
	})
}

// jsonKey does not match inside a string, whose quotes are escaped.
var jsonKey = regexp.MustCompile(`[{,]"[^"\\]*":`)
