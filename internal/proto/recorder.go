package proto

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// MaxHead is the most that is held while a message's head is read.
const MaxHead = 1 << 20

var errTooLong = errors.New("its head is over 1 MiB")

// Mode is what becomes of the bytes of the message that is being read.
type Mode int

// The modes. Each message starts out held.
const (
	Holding Mode = iota
	Passing
	Dropping
)

// Recorder sits under a parser and keeps the bytes that it reads, so that the
// parser finds the boundaries and the original bytes are what travels on.
type Recorder struct {
	*bufio.Reader // the parser's side
	src           io.Reader
	write         func([]byte) error

	Mode   Mode
	limit  int                     // on held bytes
	Check  func(held []byte) error // may refuse to wait for more of a held message
	bytes  []byte                  // read from src, and not yet passed or dropped
	queued int                     // of bytes: whole messages that go out together, before the next wait

	readErr, WriteErr error
}

// tap is the recorder as its bufio.Reader sees it.
type tap Recorder

func newRecorder(src io.Reader, size int, write func([]byte) error) *Recorder {
	r := &Recorder{src: src, write: write, limit: MaxHead}
	r.Reader = bufio.NewReaderSize((*tap)(r), size)
	return r
}

// Read is called when the parser needs more. All that was read so far is then
// part of the current message, and goes on before the wait.
func (t *tap) Read(p []byte) (int, error) {
	r := (*Recorder)(t)
	if r.Mode != Passing {
		r.Flush()
	}
	switch {
	case r.Mode != Holding:
		r.release(len(r.bytes) - r.queued)
	case len(r.bytes) > r.limit:
		return 0, errTooLong
	case r.Check != nil:
		if err := r.Check(r.bytes); err != nil {
			return 0, err
		}
	}
	if r.Failed() {
		return 0, cmp.Or(r.WriteErr, r.readErr)
	}
	n, err := r.src.Read(p)
	r.bytes, r.readErr = append(r.bytes, p[:n]...), err
	return n, err
}

// Failed reports whether the stream has ended, or the peer that it goes to has gone.
func (r *Recorder) Failed() bool { return r.readErr != nil || r.WriteErr != nil }

// release passes or drops the next n bytes, and sends what is queued.
func (r *Recorder) release(n int) {
	r.advance(n)
	r.Flush()
}

func (r *Recorder) advance(n int) {
	if r.Mode == Dropping {
		r.bytes = slices.Delete(r.bytes, r.queued, r.queued+n)
	} else {
		r.queued += n
	}
}

// Flush sends the messages that are queued.
func (r *Recorder) Flush() {
	if r.queued == 0 {
		return
	}
	if r.WriteErr == nil {
		r.WriteErr = r.write(r.bytes[:r.queued])
	}
	r.bytes, r.queued = r.bytes[:copy(r.bytes, r.bytes[r.queued:])], 0
}

// Parsed returns the held bytes that the parser has consumed.
func (r *Recorder) Parsed() []byte {
	return r.bytes[r.queued:max(len(r.bytes)-r.Buffered(), r.queued)]
}

// Queue adds a message of the link's own, between two others.
func (r *Recorder) Queue(message []byte) {
	r.bytes = slices.Insert(r.bytes, r.queued, message...)
	r.queued += len(message)
}

// ReplaceHead puts head in place of the first n held bytes.
func (r *Recorder) ReplaceHead(n int, head []byte) { r.bytes = slices.Replace(r.bytes, 0, n, head...) }

// HoldBody raises the limit for a message that a fault needs whole. size is -1 if it is not known.
func (r *Recorder) HoldBody(size int64) {
	r.limit = MaxHead + 2*toxics.MaxHeldBody
	r.bytes = slices.Grow(r.bytes, int(max(size, 0)))
}

// QueueMessage queues or drops the rest of the message, and goes back to holding.
func (r *Recorder) QueueMessage() {
	r.advance(len(r.Parsed()))
	r.Mode, r.limit = Holding, MaxHead
	if cap(r.bytes) > 64<<10 {
		r.Flush()
		r.bytes = slices.Clone(r.bytes) // an idle connection keeps no large buffer
	}
}

// EndMessage is queueMessage that sends at once.
func (r *Recorder) EndMessage() {
	r.QueueMessage()
	r.Flush()
}

// copyRest gives up parsing, and passes on all that was and will be read.
func (r *Recorder) copyRest() {
	r.Mode = Passing
	r.release(len(r.bytes) - r.queued)
	if !r.Failed() {
		r.readErr, r.WriteErr = relay.CopyAll(r.write, r.src)
	}
}

// Source is the upstream whose replies it reads.
func (r *Recorder) Source() *relay.Socket { return r.src.(*relay.Socket) }

// Forget drops all that has been read and has not gone on.
func (r *Recorder) Forget() { r.bytes, r.queued = nil, 0 }
