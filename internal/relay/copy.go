package relay

import (
	"io"
	"sync"
)

// buffer is lent to a connection only while it has data in hand.
type buffer [BufferSize]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// quietReader waits for data with a small buffer, where it cannot wait with none.
type quietReader struct {
	small []byte
	busy  bool
}

func (q *quietReader) read(src io.Reader) (b *buffer, data []byte, err error) {
	var n int
	const smallSize = 2 << 10
	if q.busy {
		b = buffers.Get().(*buffer)
		n, err = src.Read(b[:])
	} else {
		if q.small == nil {
			q.small = make([]byte, smallSize)
		}
		n, err = src.Read(q.small)
		b = buffers.Get().(*buffer)
		copy(b[:], q.small[:n])
	}
	q.busy = n >= smallSize
	return b, b[:n], err
}

// CopyAll hands what src gives to write, until either fails.
func CopyAll(write func([]byte) error, src io.Reader) (readErr, writeErr error) {
	var quiet quietReader
	plain, _ := src.(*Socket)
	for readErr == nil && writeErr == nil {
		var b *buffer
		var data []byte
		if plain != nil && plain.isBare() {
			b, data, readErr = plain.wire.readPooled()
			plain.countRead(len(data))
		} else {
			b, data, readErr = quiet.read(src)
		}
		if len(data) > 0 {
			writeErr = write(data)
		}
		if b != nil {
			buffers.Put(b)
		}
	}
	return readErr, writeErr
}

// Consume reads body to its end, showing it to see unless that is nil.
func Consume(body io.Reader, see func([]byte)) error {
	buffer := buffers.Get().(*buffer)
	defer buffers.Put(buffer)
	for {
		n, err := body.Read(buffer[:])
		if see != nil {
			see(buffer[:n])
		}
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// BufferSize is the most that one read takes.
const BufferSize = 256 << 10
