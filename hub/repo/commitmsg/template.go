package commitmsg

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"text/template"
	templateparse "text/template/parse"

	"tideway.dev/tideway/internal/phrase"
)

// maxMessage bounds a message, and every string that a template builds on the way.
const maxMessage = 64 << 10

var errTooLong = fmt.Errorf("it builds more than %d KiB of text", maxMessage>>10)

// Template is a message template for data of type T. Tenants write templates and the hub runs them,
// so one cannot recurse, nest loops or build text without bound.
type Template[T any] struct{ custom, fallback *template.Template }

// Render returns the text for data. A template that fails on it gives way to the default, so that the commit is made.
func (t Template[T]) Render(data T) string {
	text, err := execute(t.custom, data)
	if err != nil && !errors.Is(err, errTooLong) || strings.TrimSpace(text) == "" {
		text, _ = execute(t.fallback, data)
	}
	return text
}

func parseTemplate[T any](name, text, standard string, sample T) (Template[T], error) {
	t := Template[T]{fallback: template.Must(template.New(name).Parse(standard))}
	if strings.TrimSpace(text) == "" {
		t.custom = t.fallback
		return t, nil
	}
	var err error
	t.custom, err = template.New(name).Funcs(template.FuncMap{
		"print": bounded(fmt.Sprint), "println": bounded(fmt.Sprintln), "printf": printf,
		"html": bounded(template.HTMLEscaper), "js": bounded(template.JSEscaper), "urlquery": bounded(template.URLQueryEscaper),
	}).Parse(text)
	if err == nil {
		err = checkNode(t.custom.Root, false)
	}
	if err == nil {
		_, err = execute(t.custom, sample)
	}
	if err != nil {
		return t, fmt.Errorf("%s: %s", name, phrase.Line(strings.TrimPrefix(err.Error(), "template: ")))
	}
	return t, nil
}

func execute[T any](t *template.Template, data T) (string, error) {
	var out boundedText
	err := t.Execute(&out, data)
	return strings.ToValidUTF8(string(out), ""), err
}

type boundedText []byte

func (b *boundedText) Write(p []byte) (int, error) {
	n := min(len(p), maxMessage-len(*b))
	*b = append(*b, p[:n]...)
	if n < len(p) {
		return n, errTooLong
	}
	return n, nil
}

// bounded checks the arguments before a function multiplies them.
func bounded(format func(...any) string) func(...any) (string, error) {
	return func(args ...any) (string, error) {
		size := 0
		for _, arg := range args {
			size += len(fmt.Sprint(arg))
			if size > maxMessage {
				return "", errTooLong
			}
		}
		return format(args...), nil
	}
}

// wideVerb matches a verb that can pad to any width, or repeat an argument.
var wideVerb = regexp.MustCompile(`%[^a-zA-Z%]*(\d{4}|\*|\[)`)

func printf(format string, args ...any) (string, error) {
	if wideVerb.MatchString(format) {
		return "", errors.New("printf takes no argument indexes, and no widths past 999")
	}
	return bounded(func(...any) string { return fmt.Sprintf(format, args...) })(append([]any{format}, args...)...)
}

var loopable = regexp.MustCompile(`^\$?\.(Resources|Operations)$`)

func checkNode(node templateparse.Node, inLoop bool) error {
	switch node := node.(type) {
	case *templateparse.ListNode:
		if node == nil {
			return nil
		}
		for _, child := range node.Nodes {
			if err := checkNode(child, inLoop); err != nil {
				return err
			}
		}
	case *templateparse.TemplateNode:
		return errors.New("a template cannot call another")
	case *templateparse.RangeNode:
		if inLoop || len(node.Pipe.Cmds) != 1 || !loopable.MatchString(node.Pipe.Cmds[0].String()) {
			return errors.New("range takes only .Resources or .Operations, and cannot be nested")
		}
		return checkBranch(node.BranchNode, true)
	case *templateparse.IfNode:
		return checkBranch(node.BranchNode, inLoop)
	case *templateparse.WithNode:
		return checkBranch(node.BranchNode, inLoop)
	}
	return nil
}

func checkBranch(branch templateparse.BranchNode, inLoop bool) error {
	if err := checkNode(branch.List, inLoop); err != nil {
		return err
	}
	return checkNode(branch.ElseList, inLoop)
}
