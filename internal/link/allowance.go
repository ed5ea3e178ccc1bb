package link

import (
	"bytes"
	"context"
	"io"
	"time"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

const (
	// freeToHold is the size up to which a body is held without asking.
	freeToHold = 64 << 10
	// mostWaitToHold is finite since the bodies that are held may be waiting for this one, further down a chain of links.
	mostWaitToHold = 30 * time.Second

	bodyTooLarge = "the body is over the 16 MiB that a fault can hold"
	noRoomToHold = "the body could not be held, since other bodies took all of the 64 MiB for that"
)

// allowance is one message's share of the memory that a hub has for holding bodies.
type allowance struct {
	ctx    context.Context
	hub    *Hub
	record *journal.Record
	taken  int64
}

func (c *conn) allowance(ctx context.Context, record *journal.Record) allowance {
	return allowance{ctx: ctx, hub: c.link.hub, record: record}
}

// grow waits until a body of this size may be held. If it may not, the journal says why.
func (a *allowance) grow(size int64) bool {
	if size <= max(a.taken, freeToHold) {
		return true
	}
	ctx, cancel := context.WithTimeout(a.ctx, mostWaitToHold)
	defer cancel()
	refusal := ""
	if size > toxics.MaxHeldBody {
		refusal = bodyTooLarge
	} else if a.hub.held.Acquire(ctx, size-a.taken) != nil {
		refusal = noRoomToHold
	}
	if refusal != "" {
		a.record.Update(func(e *journal.Entry) { e.Note = refusal })
		return false
	}
	a.taken = size
	return true
}

// growUnknown is grow for a body of unknown length that has come to this size. It asks once for all
// that it may need, since bodies that each held a part and waited for more would never finish.
func (a *allowance) growUnknown(size int64) bool {
	return size <= freeToHold || a.grow(max(size, toxics.MaxHeldBody))
}

// hold reads a body whose length may be -1 for unknown. If it is not whole, held is its beginning.
func (a *allowance) hold(body io.Reader, length int64) (held []byte, whole bool, err error) {
	if !a.grow(length) {
		return nil, false, nil
	}
	buffer := bytes.NewBuffer(make([]byte, 0, max(length, 0)+bytes.MinRead))
	for limit := max(length, freeToHold); ; limit = toxics.MaxHeldBody {
		_, err := buffer.ReadFrom(io.LimitReader(body, limit+1-int64(buffer.Len())))
		if size := int64(buffer.Len()); err != nil || size <= limit {
			a.shrink(size)
			return buffer.Bytes(), err == nil, err
		} else if !a.growUnknown(size) {
			return buffer.Bytes(), false, nil
		}
	}
}

func (a *allowance) shrink(size int64) {
	if size < a.taken {
		a.hub.held.Release(a.taken - size)
		a.taken = size
	}
}

func (a *allowance) release() { a.shrink(0) }
