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

// maxMessage bounds the text of a message, and the arguments of every function that a template calls.
const maxMessage = 64 << 10

var errTooLong = fmt.Errorf("it builds more than %d KiB of text", maxMessage>>10)

// Template is a message template for data of type T. Tenants write the templates and the hub runs them, so a template
// may not call another template, nest loops, or build text without bound.
type Template[T any] struct{ custom, fallback *template.Template }

// Render returns the text for data. If the custom template fails or gives no text, Render uses the default template,
// so that the commit can still be made. A text that is too long is cut off.
func (t Template[T]) Render(data T) string {
	text, err := execute(t.custom, data)
	failed := err != nil && !errors.Is(err, errTooLong)
	if failed || strings.TrimSpace(text) == "" {
		text, _ = execute(t.fallback, data)
	}
	return text
}

// parseTemplate parses and checks the template text, and runs it on sample. If text is blank, defaultText is used.
func parseTemplate[T any](name, text, defaultText string, sample T) (Template[T], error) {
	t := Template[T]{fallback: template.Must(template.New(name).Parse(defaultText))}
	if strings.TrimSpace(text) == "" {
		t.custom = t.fallback
		return t, nil
	}
	// Replace the built-in functions whose result can be longer than their arguments.
	functions := template.FuncMap{
		"print": bounded(fmt.Sprint), "println": bounded(fmt.Sprintln), "printf": printf,
		"html": bounded(template.HTMLEscaper), "js": bounded(template.JSEscaper), "urlquery": bounded(template.URLQueryEscaper),
	}
	var err error
	t.custom, err = template.New(name).Funcs(functions).Parse(text)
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

// execute runs a template. After an error, it returns the text that was written up to the error.
func execute[T any](t *template.Template, data T) (string, error) {
	var out boundedText
	err := t.Execute(&out, data)
	return strings.ToValidUTF8(string(out), ""), err
}

// boundedText is an io.Writer that keeps maxMessage bytes, and then fails with errTooLong.
type boundedText []byte

func (b *boundedText) Write(p []byte) (int, error) {
	n := min(len(p), maxMessage-len(*b))
	*b = append(*b, p[:n]...)
	if n < len(p) {
		return n, errTooLong
	}
	return n, nil
}

// bounded wraps a template function so that it refuses arguments of more than maxMessage bytes in all. Otherwise a
// template could double a string again and again, without ever writing that string.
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

// wideVerb matches a printf verb that can produce far more text than its argument has: a verb with a width or a
// precision of four digits or of "*", or with an argument index, which can repeat an argument.
var wideVerb = regexp.MustCompile(`%[^a-zA-Z%]*(\d{4}|\*|\[)`)

// printf is the bounded version of the template function of that name.
func printf(format string, args ...any) (string, error) {
	if wideVerb.MatchString(format) {
		return "", errors.New("printf takes no argument indexes, and no widths past 999")
	}
	return bounded(func(...any) string { return fmt.Sprintf(format, args...) })(append([]any{format}, args...)...)
}

// loopable matches the only operands that range may have. Any other, such as a number, could loop without bound.
var loopable = regexp.MustCompile(`^\$?\.(Resources|Operations)$`)

// checkNode returns an error if a parsed template could run without bound. inLoop is true inside a range.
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
