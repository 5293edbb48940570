package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ErrTooManyValues is wrapped by the error of DecodeAtMost for an object that is too large.
var ErrTooManyValues = errors.New("it has too many values")

// JSONOptions accept all the JSON that the API server does.
var JSONOptions = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// NewJSONDecoder returns a decoder with the JSONOptions.
func NewJSONDecoder(r io.Reader) *jsontext.Decoder { return jsontext.NewDecoder(r, JSONOptions) }

// Decode reads an object from JSON. Whole numbers become int64, so that large integers stay exact.
func Decode(data []byte) (Fields, error) { return DecodeAtMost(data, math.MaxInt) }

// DecodeAtMost is Decode for an object that may have only so many values.
func DecodeAtMost(data []byte, maxValues int) (Fields, error) {
	value, err := decodeValue(data, maxValues)
	if err != nil {
		return nil, fmt.Errorf("decode an object: %w", err)
	}
	object, isObject := value.(Fields)
	if !isObject && value != nil {
		return nil, errors.New("decode an object: the value is not a map")
	}
	return object, nil
}

func decodeValue(data []byte, maxValues int) (Value, error) {
	reader := valueReader{decoder: NewJSONDecoder(bytes.NewBuffer(data)), remaining: maxValues}
	value, err := reader.value()
	if err != nil {
		return nil, err
	}
	if _, err := reader.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more text follows the value")
	}
	return value, nil
}

// valueReader builds Values from the tokens of a JSON text. The library's own unmarshalling would make every number a float.
type valueReader struct {
	decoder   *jsontext.Decoder
	remaining int
}

func (r *valueReader) value() (Value, error) {
	r.remaining--
	if r.remaining < 0 {
		return nil, ErrTooManyValues
	}
	token, err := r.decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return r.fields()
	case '[':
		return r.list()
	case '"':
		return token.String(), nil
	case '0':
		text := token.String()
		if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
			return whole, nil
		}
		return strconv.ParseFloat(text, 64)
	case 't', 'f':
		return token.Bool(), nil
	default:
		return nil, nil
	}
}

func (r *valueReader) fields() (Fields, error) {
	fields := Fields{}
	for {
		token, err := r.decoder.ReadToken()
		if err != nil || token.Kind() == '}' {
			return fields, err
		}
		key := token.String()
		fields[key], err = r.value()
		if err != nil {
			return nil, err
		}
	}
}

func (r *valueReader) list() (List, error) {
	list := List{}
	for r.decoder.PeekKind() != ']' {
		item, err := r.value()
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	_, err := r.decoder.ReadToken()
	return list, err
}
