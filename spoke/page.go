package spoke

import (
	"errors"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tideway.dev/tideway/spoke/manifest"
)

var errNotAList = errors.New("the server's answer is not a list of that type")

// listPage is the API server's answer to one list request, apart from the items.
type listPage struct {
	kind     string
	metadata metav1.ListMeta
}

// decodePage reads a page, and calls visit with the JSON of each item, which is valid only during that call. So the page is never
// in memory as a whole.
func decodePage(body io.Reader, visit func(item jsontext.Value) error) (page listPage, _ error) {
	decoder := manifest.NewJSONDecoder(body)
	if err := expectToken(decoder, '{'); err != nil {
		return page, err
	}
	for decoder.PeekKind() != '}' {
		key, err := decoder.ReadToken()
		if err != nil {
			return page, err
		}
		switch key.String() {
		case "kind":
			err = json.UnmarshalDecode(decoder, &page.kind)
		case "metadata":
			err = json.UnmarshalDecode(decoder, &page.metadata)
		case "items":
			err = decodeItems(decoder, visit)
		default:
			err = decoder.SkipValue()
		}
		if err != nil {
			return page, err
		}
	}
	if err := expectToken(decoder, '}'); err != nil {
		return page, err
	}
	// Reading up to the end keeps the connection usable, and checks the sum of a compressed answer.
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return page, errNotAList
	}
	return page, nil
}

func decodeItems(decoder *jsontext.Decoder, visit func(item jsontext.Value) error) error {
	if decoder.PeekKind() == 'n' {
		return decoder.SkipValue()
	}
	if err := expectToken(decoder, '['); err != nil {
		return err
	}
	for decoder.PeekKind() != ']' {
		item, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		if err := visit(item); err != nil {
			return err
		}
	}
	return expectToken(decoder, ']')
}

func expectToken(decoder *jsontext.Decoder, kind jsontext.Kind) error {
	token, err := decoder.ReadToken()
	if err == nil && token.Kind() != kind {
		return errNotAList
	}
	return err
}

// withoutJSONDetails replaces an error of the JSON decoder, which may quote a secret value, and whose offset differs from one
// attempt to the next.
func withoutJSONDetails(err error) error {
	_, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	_, isMisfit := errors.AsType[*json.SemanticError](err)
	if isSyntax || isMisfit || errors.Is(err, io.EOF) {
		return errNotAList
	}
	return err
}
