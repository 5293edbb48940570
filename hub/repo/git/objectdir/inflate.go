package objectdir

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zlib"
)

var errMalformed = errors.New("it is not in Git's format")

// inflater decompresses one object after another with the same tables and buffers.
type inflater struct {
	input *bufio.Reader
	// stream is nil until the first object has been opened.
	stream io.ReadCloser
}

// Most objects of a history are a few hundred bytes long when compressed.
const inputBufferSize = 512

var inflaters = sync.Pool{New: func() any { return &inflater{input: bufio.NewReaderSize(nil, inputBufferSize)} }}

// open starts on a compressed stream. The returned reader is valid until the next call.
func (i *inflater) open(compressed io.Reader) (_ io.Reader, err error) {
	i.input.Reset(compressed)
	if i.stream == nil {
		i.stream, err = zlib.NewReader(i.input)
	} else {
		err = i.stream.(zlib.Resetter).Reset(i.input, nil)
	}
	return i.stream, err
}

// readData reads at most limit bytes of a stream that claims to have size bytes. A stream that is read whole has its checksum verified.
func readData(stream io.Reader, size, limit int64) ([]byte, error) {
	if size < 0 {
		return nil, errMalformed
	}
	// The buffer grows in steps, so that a damaged size cannot make it huge.
	const firstStep = 1 << 20
	var data []byte
	for missing := min(size, limit); missing > 0; {
		step := int(min(missing, max(firstStep, int64(len(data)))))
		data = slices.Grow(data, step)[:len(data)+step]
		if _, err := io.ReadFull(stream, data[len(data)-step:]); err != nil {
			return nil, err
		}
		missing -= int64(step)
	}
	if size > limit {
		return data, nil
	}
	var extra [1]byte
	if n, err := stream.Read(extra[:]); n > 0 || !errors.Is(err, io.EOF) {
		return nil, errMalformed
	}
	return data, nil
}
