package har

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"
)

// Recorder keeps the bytes of HTTP connections as they pass, so that it changes nothing. Its zero value is ready to use.
type Recorder struct {
	mu       sync.Mutex
	taps     []*Tap
	size     int
	refusals map[string]error
}

// Tap records one connection to an upstream.
type Tap struct {
	recorder                       *Recorder
	destination                    Destination
	sent, received                 pieces
	upstreamEnded, clientLeftFirst bool
}

// NewTap starts the record of a connection.
func (r *Recorder) NewTap(d Destination) *Tap {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.taps = append(r.taps, &Tap{recorder: r, destination: d})
	return r.taps[len(r.taps)-1]
}

// Refused notes a destination that could not be reached.
func (r *Recorder) Refused(to string, why error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refusals == nil {
		r.refusals = map[string]error{}
	}
	r.refusals[to] = why
}

// Sent takes in what went to the upstream.
func (t *Tap) Sent(data []byte) { t.keep(&t.sent, data, false) }

// Received takes in what came from it.
func (t *Tap) Received(data []byte, err error) {
	t.keep(&t.received, data, err != nil && !errors.Is(err, net.ErrClosed))
}

func (t *Tap) keep(in *pieces, data []byte, upstreamEnded bool) {
	r := t.recorder
	r.mu.Lock()
	defer r.mu.Unlock()
	t.upstreamEnded = t.upstreamEnded || upstreamEnded
	if r.size += len(data); r.size <= MaxSize && len(data) > 0 {
		in.all = append(in.all, piece{bytes.Clone(data), time.Now()})
	}
}

// ClientLeft says that the upstream's end, if it has yet to come, only answers the client's.
func (t *Tap) ClientLeft() {
	t.recorder.mu.Lock()
	defer t.recorder.mu.Unlock()
	t.clientLeftFirst = !t.upstreamEnded
}

// AddTo reads what was recorded, once its connections have ended. A request that got no reply is left out.
func (r *Recorder) AddTo(tape *Tape) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.size > MaxSize {
		return fmt.Errorf("the traffic is over the limit of %d MiB for a recording", MaxSize>>20)
	}
	var all []*Exchange
	for _, t := range r.taps {
		read := t.readHTTP1
		if len(t.sent.all) > 0 && bytes.HasPrefix(t.sent.all[0].data, []byte("PRI * HTTP/2")) {
			read = t.readHTTP2
		}
		all = append(all, read()...)
	}
	for _, x := range all {
		if length, err := strconv.Atoi(x.Header.Get("Content-Length")); err == nil && len(x.Body) < length {
			x.Body = nil // the upstream answered before it had all
		}
	}
	slices.SortStableFunc(all, func(a, b *Exchange) int { return a.Started.Compare(b.Started) })
	tape.Add(all...)
	tape.mu.Lock()
	defer tape.mu.Unlock()
	tape.refusals, r.taps = maps.Clone(r.refusals), nil
	return nil
}

func (t *Tap) unfinished() Ending {
	if t.upstreamEnded && !t.clientLeftFirst {
		return Cut
	}
	return Open
}

type piece struct {
	data []byte
	at   time.Time
}

// pieces gives one direction's bytes as they came, and knows when the last of them did.
type pieces struct {
	all []piece
	now time.Time
}

func (p *pieces) Read(into []byte) (int, error) {
	if len(p.all) == 0 {
		return 0, io.EOF
	}
	next := &p.all[0]
	n := copy(into, next.data)
	if next.data, p.now = next.data[n:], next.at; len(next.data) == 0 {
		p.all = p.all[1:]
	}
	return n, nil
}

// receive adds to the reply's body what came at some time. Only a reply of no stated length is a stream, whose pace matters.
func (x *Exchange) receive(data []byte, at time.Time) {
	const shortest, most = 20 * time.Millisecond, 1000
	reply, took := &x.Reply, at.Sub(x.Started)
	if gap := took - x.Took; gap >= shortest && len(reply.Pauses) < most && reply.Header.Get("Content-Length") == "" {
		reply.Pauses = append(reply.Pauses, Pause{len(reply.Body), gap.Milliseconds()})
	}
	reply.Body, x.Took = append(reply.Body, data...), took
}
