package spoke

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
)

// meteredTransport limits the size of every answer of one cluster, after decompression.
type meteredTransport struct {
	next   http.RoundTripper
	unread *byteCount
	// limit applies to an answer as a whole, unless the request's context has a responseMeter of its own.
	limit int64
}

// responseMeter counts the memory that one answer takes. The reader of a list or a watch marks the end of each object, so that
// the limit applies to each, and only the largest counts toward the cluster's unread bytes.
type responseMeter struct {
	limit int64
	// contentType is set when the answer arrives. client-go does not pass it on with a stream.
	contentType string
	// failure is why reading the answer has failed, without what a decoder would add to the error.
	failure error

	mu     sync.Mutex
	unread *byteCount
	// current is the size of the object that is being read, and buffer the largest size since the last release.
	current, buffer int64
}

// newObjectMeter returns a meter for an answer that consists of one object, or of one after another.
func newObjectMeter() *responseMeter { return &responseMeter{limit: maxObjectSize} }

type meterKey struct{}

func withMeter(ctx context.Context, meter *responseMeter) context.Context {
	return context.WithValue(ctx, meterKey{}, meter)
}

// RoundTrip implements http.RoundTripper.
func (t meteredTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	meter, ok := request.Context().Value(meterKey{}).(*responseMeter)
	switch {
	case response.StatusCode >= http.StatusMultipleChoices:
		meter = &responseMeter{limit: maxErrorSize}
	case !ok:
		meter = &responseMeter{limit: t.limit}
	}
	meter.unread, meter.contentType = t.unread, response.Header.Get("Content-Type")
	response.Body = meteredBody{ReadCloser: response.Body, meter: meter}
	return response, nil
}

// WrappedRoundTripper lets client-go reach the transport underneath, as it does to close idle connections.
func (t meteredTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

func (m *responseMeter) add(bytes int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.current += bytes
	if m.current > m.limit {
		return limitError(fmt.Sprintf("the server sends an object or an answer of more than %d MiB", m.limit>>20))
	}
	growth := max(m.current-m.buffer, 0)
	if err := m.unread.check(growth); err != nil {
		return err
	}
	m.buffer += growth
	m.unread.used.Add(growth)
	return nil
}

// endObject records that the following bytes belong to the next object. It returns the size of the buffer that the reader needs.
func (m *responseMeter) endObject() (buffer int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.current = 0
	return m.buffer
}

// release records that the reader has dropped its buffer, apart from some bytes of the next object.
func (m *responseMeter) release(kept int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unread.used.Add(kept - m.buffer)
	m.current, m.buffer = kept, kept
}

type meteredBody struct {
	io.ReadCloser
	meter *responseMeter
}

func (b meteredBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	if limitErr := b.meter.add(int64(n)); limitErr != nil {
		n, err = 0, limitErr
	}
	if err != nil && !errors.Is(err, io.EOF) {
		b.meter.failure = err
	}
	return n, err
}

func (b meteredBody) Close() error {
	b.meter.release(0)
	return b.ReadCloser.Close()
}
