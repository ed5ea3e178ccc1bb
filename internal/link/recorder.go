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

	mode   recordMode
	limit  int                     // on held bytes
	check  func(held []byte) error // may refuse to wait for more of a held message
	bytes  []byte                  // read from src, and not yet passed or dropped
	queued int                     // of bytes: whole messages that go out together, before the next wait

	readErr, writeErr error
}

// tap is the recorder as its bufio.Reader sees it.
type tap recorder

// The sizes in which a parser reads.
const (
	httpBuffer     = 4 << 10
	databaseBuffer = 16 << 10
)

func newRecorder(src io.Reader, size int, write func([]byte) error) *recorder {
	r := &recorder{src: src, write: write, limit: maxHead}
	r.Reader = bufio.NewReaderSize((*tap)(r), size)
	return r
}

// Read is called when the parser needs more. All that was read so far is then
// part of the current message, and goes on before the wait.
func (t *tap) Read(p []byte) (int, error) {
	r := (*recorder)(t)
	if r.mode != passing {
		r.flush()
	}
	switch {
	case r.mode != holding:
		r.release(len(r.bytes) - r.queued)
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

// release passes or drops the next n bytes, and sends what is queued.
func (r *recorder) release(n int) {
	r.advance(n)
	r.flush()
}

func (r *recorder) advance(n int) {
	if r.mode == dropping {
		r.bytes = slices.Delete(r.bytes, r.queued, r.queued+n)
	} else {
		r.queued += n
	}
}

func (r *recorder) flush() {
	if r.queued == 0 {
		return
	}
	if r.writeErr == nil {
		r.writeErr = r.write(r.bytes[:r.queued])
	}
	r.bytes, r.queued = r.bytes[:copy(r.bytes, r.bytes[r.queued:])], 0
}

// parsed returns the held bytes that the parser has consumed.
func (r *recorder) parsed() []byte {
	return r.bytes[r.queued:max(len(r.bytes)-r.Buffered(), r.queued)]
}

// queue adds a message of the link's own, between two others.
func (r *recorder) queue(message []byte) {
	r.bytes = slices.Insert(r.bytes, r.queued, message...)
	r.queued += len(message)
}

// replaceHead puts head in place of the first n held bytes.
func (r *recorder) replaceHead(n int, head []byte) { r.bytes = slices.Replace(r.bytes, 0, n, head...) }

// holdBody raises the limit for a message that a fault needs whole.
func (r *recorder) holdBody() { r.limit = maxHead + 2*toxics.MaxHeldBody }

// queueMessage queues or drops the rest of the message, and goes back to holding.
func (r *recorder) queueMessage() {
	r.advance(len(r.parsed()))
	r.mode, r.limit = holding, maxHead
	if cap(r.bytes) > 64<<10 {
		r.flush()
		r.bytes = slices.Clone(r.bytes) // an idle connection keeps no large buffer
	}
}

// endMessage is queueMessage that sends at once.
func (r *recorder) endMessage() {
	r.queueMessage()
	r.flush()
}

// copyRest gives up parsing, and passes on all that was and will be read.
func (r *recorder) copyRest() {
	r.mode = passing
	r.release(len(r.bytes) - r.queued)
	if !r.failed() {
		r.readErr, r.writeErr = copyAll(r.write, r.src)
	}
}

// consume reads body to its end, showing it to see. The recorder does the forwarding.
func consume(body io.Reader, see func([]byte)) (size int64, err error) {
	buffer := buffers.Get().(*buffer)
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
