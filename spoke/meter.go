package spoke

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
)

// meteredTransport limits the size of every answer of one cluster, after decompression.
type meteredTransport struct {
	next   http.RoundTripper
	unread *byteCount
}

// responseMeter counts the bytes of one answer that are in memory. An answer counts as a whole, unless its reader has passed
// a responseMeter of its own to withMeter, and releases each object that it has converted.
type responseMeter struct {
	// contentType is set when the answer arrives. client-go does not pass it on with a stream.
	contentType string
	// failure is why reading the answer has failed, without what a decoder would add to the error.
	failure error

	mu     sync.Mutex
	unread *byteCount
	bytes  int64
}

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
	if !ok {
		meter = &responseMeter{}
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
	if m.bytes+bytes > maxResponseSize {
		return errResponseTooLarge
	}
	if err := m.unread.check(bytes); err != nil {
		return err
	}
	m.bytes += bytes
	m.unread.used.Add(bytes)
	return nil
}

// release records that the bytes read so far are no longer in memory.
func (m *responseMeter) release() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unread.used.Add(-m.bytes)
	m.bytes = 0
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
	b.meter.release()
	return b.ReadCloser.Close()
}
