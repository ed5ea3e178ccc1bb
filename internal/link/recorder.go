package link

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/faultproxy/faultproxy/internal/toxics"
)

// maxHead is the most that is held while a message's head is read.
const maxHead = 1 << 20

var errTooLong = errors.New("its head is over 1 MiB")

type recordMode int

const (
	holding recordMode = iota
	passing
	dropping
)

// recorder sits under a parser and keeps the bytes that it reads, so that the
// parser finds the boundaries and the original bytes are what travels on.
type recorder struct {
	*bufio.Reader // the parser's side
	src           io.Reader
	write         func([]byte) error

	mode  recordMode
	limit int                     // on held bytes
	check func(held []byte) error // may refuse to wait for more of a held message
	bytes []byte                  // read from src, and not yet passed or dropped

	readErr, writeErr error
}

// tap is the recorder as its bufio.Reader sees it.
type tap recorder

func newRecorder(src io.Reader, write func([]byte) error) *recorder {
	r := &recorder{src: src, write: write, limit: maxHead}
	r.Reader = bufio.NewReader((*tap)(r))
	return r
}

// Read is called when the parser needs more. All that was read so far is then
// part of the current message, and goes on before the wait.
func (t *tap) Read(p []byte) (int, error) {
	r := (*recorder)(t)
	switch {
	case r.mode != holding:
		r.release(len(r.bytes))
	case len(r.bytes) > r.limit:
		return 0, errTooLong
	case r.check != nil:
		if err := r.check(r.bytes); err != nil {
			return 0, err
		}
	}
	if r.failed() {
		return 0, cmp.Or(r.writeErr, r.readErr)
	}
	n, err := r.src.Read(p)
	r.bytes, r.readErr = append(r.bytes, p[:n]...), err
	return n, err
}

func (r *recorder) failed() bool { return r.readErr != nil || r.writeErr != nil }

func (r *recorder) release(n int) {
	if n > 0 && r.mode != dropping && r.writeErr == nil {
		r.writeErr = r.write(r.bytes[:n])
	}
	r.bytes = r.bytes[:copy(r.bytes, r.bytes[n:])]
}

// parsed returns the held bytes that the parser has consumed.
func (r *recorder) parsed() []byte { return r.bytes[:max(len(r.bytes)-r.Buffered(), 0)] }

// replaceHead puts head in place of the first n held bytes.
func (r *recorder) replaceHead(n int, head []byte) { r.bytes = slices.Replace(r.bytes, 0, n, head...) }

// holdBody raises the limit for a message that a fault needs whole.
func (r *recorder) holdBody() { r.limit = maxHead + 2*toxics.MaxHeldBody }

// endMessage passes or drops the rest of the message, and goes back to holding.
func (r *recorder) endMessage() {
	r.release(len(r.parsed()))
	r.mode, r.limit = holding, maxHead
	if cap(r.bytes) > 32<<10 {
		r.bytes = slices.Clone(r.bytes) // an idle connection keeps no large buffer
	}
}

// copyRest gives up parsing, and passes on all that was and will be read.
func (r *recorder) copyRest() {
	r.mode = passing
	r.release(len(r.bytes))
	if !r.failed() {
		r.readErr, r.writeErr = copyAll(r.write, r.src)
	}
}

// consume reads body to its end, showing it to see. The recorder does the forwarding.
func consume(body io.Reader, see func([]byte)) (size int64, err error) {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	for {
		n, err := body.Read(buffer[:])
		size += int64(n)
		if see != nil {
			see(buffer[:n])
		}
		if err == io.EOF {
			return size, nil
		} else if err != nil {
			return size, err
		}
	}
}
