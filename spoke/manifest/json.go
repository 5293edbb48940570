package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"math"
	"strconv"
	"sync"
	"unicode/utf8"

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
	reader := valueReaders.Get().(*valueReader)
	reader.decoder.Reset(bytes.NewBuffer(data), JSONOptions)
	reader.remaining = maxValues
	defer func() {
		// The pool must not keep the data alive.
		reader.decoder.Reset(&bytes.Buffer{})
		valueReaders.Put(reader)
	}()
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
	strings   recentStrings
}

var valueReaders = sync.Pool{New: func() any { return &valueReader{decoder: &jsontext.Decoder{}} }}

// maxRecentString is the length up to which a string is likely to come again, as keys and labels do.
const maxRecentString = 32

var stringSeed = maphash.MakeSeed()

// recentStrings lets equal short strings share their memory. A new string takes the place of an older one with the same hash.
type recentStrings [1024]Value

// unquote returns the string for a JSON string literal.
func (r *recentStrings) unquote(literal jsontext.Value) Value {
	text := []byte(literal[1 : len(literal)-1])
	if bytes.IndexByte(text, '\\') >= 0 || !utf8.Valid(text) {
		// The only possible error is for invalid UTF-8, which is replaced.
		text, _ = jsontext.AppendUnquote(nil, literal)
	}
	if len(text) > maxRecentString {
		return string(text)
	}
	slot := &r[maphash.Bytes(stringSeed, text)%uint64(len(r))]
	if recent, ok := (*slot).(string); !ok || recent != string(text) {
		*slot = string(text)
	}
	return *slot
}

func (r *valueReader) string() (Value, error) {
	literal, err := r.decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	return r.strings.unquote(literal), nil
}

func (r *valueReader) value() (Value, error) {
	r.remaining--
	if r.remaining < 0 {
		return nil, ErrTooManyValues
	}
	if r.decoder.PeekKind() == '"' {
		return r.string()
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
	for r.decoder.PeekKind() == '"' {
		key, err := r.string()
		if err != nil {
			return nil, err
		}
		fields[key.(string)], err = r.value()
		if err != nil {
			return nil, err
		}
	}
	// This is the closing brace, or an error.
	_, err := r.decoder.ReadToken()
	return fields, err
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
