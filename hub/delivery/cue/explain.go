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

	"tideway.dev/tideway/api/v1alpha1"
	"tideway.dev/tideway/internal/phrase"
	"tideway.dev/tideway/internal/problem"
	"tideway.dev/tideway/internal/redact"
)

// explain turns an error into a *problem.Problem that shows no secret. Each of CUE's errors is given as the field, the
// violated constraint, and the file and line. explain returns nil if err is nil.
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
	// Conflicts go last. A wrong value also conflicts with its default, which tells the user less than the constraint that it
	// violates.
	slices.SortStableFunc(lines, func(a, b string) int { return rank(a) - rank(b) })
	if len(lines) == 0 {
		lines = append(lines, e.hideSecrets(err.Error()))
	}
	return problem.New(reason, "%s", phrase.Line(phrase.List(lines, "; ")))
}

// missingPackagePattern matches the loader's messages about an import that it cannot find, and captures the import path.
var missingPackagePattern = regexp.MustCompile(`cannot find (?:package "|module providing package )([\w./~-]+)`)

// explainLoadError explains an error of CUE's loader. The usual cause of a missing package is a link that was left out when the
// archive was made. The archive holds no trace of such a link, so the message can only name its likely place.
func (e *evaluation) explainLoadError(err error) error {
	explained := e.explain(v1alpha1.InvalidModuleReason, err)
	missing := missingPackagePattern.FindStringSubmatch(err.Error())
	if missing == nil || !e.archive.mayHaveLostLinks {
		return explained
	}
	return problem.New(v1alpha1.InvalidModuleReason,
		"%s; Flux and timoni mod push leave out links, so if %s is one: put a copy in its place, or push the module with --resolve-symlinks",
		problem.From(explained, "").Message, phrase.Line(e.archive.likelyLinkTo(missing[1])))
}

// rank is 1 for a line about conflicting values, and 0 for any other line.
// CUE exports no types or codes for its errors, so the wording has to do.
func rank(line string) int {
	if strings.Contains(line, ": conflicting values ") {
		return 1
	}
	return 0
}

// describe returns one of CUE's errors as "field: message (file:line)". It returns "" for an error that only announces other errors.
func (e *evaluation) describe(err cueerrors.Error) string {
	var parts []string
	if field := strings.Join(err.Path(), "."); field != "" {
		parts = append(parts, e.hideSecrets(field))
	}
	for cause := error(err); cause != nil; cause = errors.Unwrap(cause) {
		inner, ok := cause.(cueerrors.Error) //nolint:errorlint // The loop itself unwraps, one level at a time.
		if !ok {
			parts = append(parts, e.hideSecrets(cause.Error()))
			break
		}
		format, args := inner.Msg()
		// This error is only a heading for the errors of the alternatives, and has no type of its own.
		if strings.Contains(format, "errors in empty disjunction") {
			return ""
		}
		if format != "" {
			message := strings.TrimSuffix(fmt.Sprintf(format, args...), ": ")
			parts = append(parts, e.hideSecrets(message, wordsOfFormat(format, len(args))...))
		}
	}
	line := strings.Join(parts, ": ")
	for _, at := range cueerrors.Positions(err) {
		name := filepath.ToSlash(strings.TrimPrefix(at.Filename(), mountedPath("")+string(filepath.Separator)))
		// Use the first position that is in a file which the user can open.
		if e.files.MapFS[name] != nil && path.Base(name) != e.order.mergedFile() && path.Base(name) != schemaFile {
			return fmt.Sprintf("%s (%s:%d)", line, strings.TrimPrefix(name, moduleDir+"/"), at.Line())
		}
	}
	return line
}

var (
	wordPattern       = regexp.MustCompile(`[\pL\pN]+`)
	formatVerbPattern = regexp.MustCompile(`%\W*\w`)
	// jsonKeyPattern matches a key in compact JSON. It cannot match inside a string, because quotes are escaped there.
	jsonKeyPattern = regexp.MustCompile(`[{,]"[^"\\]*":`)
)

// cueOwnWords may always be shown. They are the names of CUE's types, the words of its messages that have no arguments,
// and the word in redact.Mark.
const cueOwnWords = "hidden null bool int float number string bytes list struct true false field not allowed is required but present"

// wordsOfFormat returns the fixed words in the format of a CUE error, which may be shown because CUE wrote them.
// It returns none for a format without arguments: that may be the text of a module's call to error(), built from secret values.
func wordsOfFormat(format string, args int) []string {
	if args == 0 {
		return nil
	}
	return wordPattern.FindAllString(formatVerbPattern.ReplaceAllString(format, " "), -1)
}

// hideSecrets makes a message safe to show, and shortens the paths in it. A module may have derived any text from a secret
// value, such as its upper-case form. So if there are secrets, a word is shown only if it is public or among allowed.
func (e *evaluation) hideSecrets(text string, allowed ...string) string {
	text = strings.ReplaceAll(text, mountedPath(moduleDir)+string(filepath.Separator), "")
	if len(e.Secrets) == 0 {
		return text
	}
	if e.publicWords == nil {
		e.publicWords = e.collectPublicWords()
	}
	return wordPattern.ReplaceAllStringFunc(e.Secrets.Hide(text), func(word string) string {
		if e.publicWords[word] || slices.Contains(allowed, word) {
			return word
		}
		return redact.Mark
	})
}

// collectPublicWords returns the words that reveal no secret: CUE's own words, the keys of the values, and every word in the
// names and the contents of the module's CUE files.
func (e *evaluation) collectPublicWords() map[string]bool {
	public := map[string]bool{}
	allow := func(text string) {
		for _, word := range wordPattern.FindAllString(text, -1) {
			public[word] = true
		}
	}
	allow(cueOwnWords)
	allow(strings.Join(jsonKeyPattern.FindAllString(string(e.Values), -1), " "))
	for name, file := range e.files.MapFS {
		// The merged file has the user's values in it.
		if path.Ext(name) == ".cue" && path.Base(name) != e.order.mergedFile() {
			allow(name + " " + string(file.Data))
		}
	}
	return public
}
