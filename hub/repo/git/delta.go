package git

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
)

// A delta describes an object by its difference from a base object. It starts with the sizes of the base and of the
// result. Then come instructions, each of which either inserts the bytes that follow it or copies a range of the base.
// go-git's functions for deltas need the base and the result in memory, which a large file must not be.

const (
	// deltaCopyFlag marks an instruction that copies. Its low seven bits say which bytes of the offset and the length follow.
	deltaCopyFlag  = 0x80
	maxDeltaInsert = 0x7f
	// maxDeltaCopy is also what a length of zero stands for.
	maxDeltaCopy = 0x10000
)

var errMalformedDelta = errors.New("the host has sent a malformed delta")

// deltaReader reads one delta.
type deltaReader struct {
	instructions         *bufio.Reader
	baseSize, resultSize int64
}

func newDeltaReader(delta *bufio.Reader) (deltaReader, error) {
	baseSize, baseErr := binary.ReadUvarint(delta)
	resultSize, resultErr := binary.ReadUvarint(delta)
	if err := errors.Join(baseErr, resultErr); err != nil {
		return deltaReader{}, err
	}
	if max(baseSize, resultSize) > 1<<62 {
		return deltaReader{}, errMalformedDelta
	}
	return deltaReader{instructions: delta, baseSize: int64(baseSize), resultSize: int64(resultSize)}, nil //nolint:gosec // Checked above.
}

// apply reads the delta to its end. It writes inserted bytes to result, and calls copyRange for each range of the base.
func (d deltaReader) apply(result io.Writer, copyRange func(offset, length int64) error) error {
	var inserted [maxDeltaInsert]byte
	for remaining := d.resultSize; ; {
		instruction, err := d.instructions.ReadByte()
		if errors.Is(err, io.EOF) && remaining == 0 {
			return nil
		}
		if err != nil {
			return err
		}
		isCopy := instruction&deltaCopyFlag != 0
		offset, length := int64(0), int64(instruction)
		if isCopy {
			offset, length, err = d.readRange(instruction)
		} else {
			_, err = io.ReadFull(d.instructions, inserted[:length])
		}
		switch {
		case err != nil:
			return err
		case length == 0 || length > remaining || isCopy && offset+length > d.baseSize:
			return errMalformedDelta
		case isCopy:
			err = copyRange(offset, length)
		default:
			_, err = result.Write(inserted[:length])
		}
		if err != nil {
			return err
		}
		remaining -= length
	}
}

// readRange reads the operands of a copy instruction: up to four bytes of the offset and three of the length.
func (d deltaReader) readRange(instruction byte) (offset, length int64, _ error) {
	var operands int64
	for i := range 7 {
		if instruction&(1<<i) == 0 {
			continue
		}
		b, err := d.instructions.ReadByte()
		if err != nil {
			return 0, 0, err
		}
		operands |= int64(b) << (8 * i)
	}
	offset, length = operands&0xffffffff, operands>>32
	if length == 0 {
		length = maxDeltaCopy
	}
	return offset, length, nil
}

// treeDelta returns the delta that makes the tree result from the tree base.
func treeDelta(base, result *tree) []byte {
	delta := binary.AppendUvarint(nil, uint64(base.length))    //nolint:gosec // A length is not negative.
	delta = binary.AppendUvarint(delta, uint64(result.length)) //nolint:gosec // A length is not negative.
	// next is the first entry of base that the delta has neither copied nor skipped.
	next := 0
	for d := range differences(base, result) {
		delta = appendCopy(delta, base.offset(next), base.offset(d.beforeIndex))
		next = d.beforeIndex
		if d.inBefore {
			next++
		}
		if d.inAfter {
			p, i := result.locate(d.afterIndex)
			delta = appendInsert(delta, p.span(i, i+1))
		}
	}
	return appendCopy(delta, base.offset(next), base.length)
}

// appendCopy appends the instructions that copy the bytes of the base from start up to end.
func appendCopy(delta []byte, start, end int) []byte {
	// All four bytes of the offset follow. A length needs two bytes, or none if it is maxDeltaCopy.
	const withOffset, withLength = deltaCopyFlag | 0x0f, 0x30
	for ; start < end; start += maxDeltaCopy {
		offset := uint32(start) //nolint:gosec // No object in memory is that large.
		if end-start >= maxDeltaCopy {
			delta = binary.LittleEndian.AppendUint32(append(delta, withOffset), offset)
		} else {
			delta = binary.LittleEndian.AppendUint32(append(delta, withOffset|withLength), offset)
			delta = binary.LittleEndian.AppendUint16(delta, uint16(end-start)) //nolint:gosec // Below maxDeltaCopy.
		}
	}
	return delta
}

// appendInsert appends the instructions that insert data.
func appendInsert(delta, data []byte) []byte {
	for len(data) > 0 {
		length := min(len(data), maxDeltaInsert)
		delta = append(delta, byte(length)) //nolint:gosec // At most maxDeltaInsert.
		delta = append(delta, data[:length]...)
		data = data[length:]
	}
	return delta
}
