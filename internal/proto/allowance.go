package proto

import (
	"bytes"
	"context"
	"io"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

const (
	// freeToHold is the size up to which a body is held without asking.
	FreeToHold = 64 << 10
	// mostWaitToHold is finite since the bodies that are held may be waiting for this one, further down a chain of links.
	mostWaitToHold = 30 * time.Second

	bodyTooLarge = "the body is over the 16 MiB that a fault can hold"
	noRoomToHold = "the body could not be held, since other bodies took all of the 64 MiB for that"
)

// Allowance is one message's share of the memory that a hub has for holding bodies.
type Allowance struct {
	ctx    context.Context
	room   *semaphore.Weighted
	record *journal.Record
	taken  int64
}

// NewAllowance starts with nothing taken from room. The record may be nil.
func NewAllowance(ctx context.Context, room *semaphore.Weighted, record *journal.Record) Allowance {
	return Allowance{ctx: ctx, room: room, record: record}
}

// Grow waits until a body of this size may be held. If it may not, the journal says why.
func (a *Allowance) Grow(size int64) bool {
	if size <= max(a.taken, FreeToHold) {
		return true
	}
	ctx, cancel := context.WithTimeout(a.ctx, mostWaitToHold)
	defer cancel()
	refusal := ""
	if size > toxics.MaxHeldBody {
		refusal = bodyTooLarge
	} else if a.room.Acquire(ctx, size-a.taken) != nil {
		refusal = noRoomToHold
	}
	if refusal != "" {
		a.record.Update(func(e *journal.Entry) { e.Note = refusal })
		return false
	}
	a.taken = size
	return true
}

// GrowUnknown is Grow for a body of unknown length that has come to this size. It asks once for all
// that it may need, since bodies that each held a part and waited for more would never finish.
func (a *Allowance) GrowUnknown(size int64) bool {
	return size <= FreeToHold || a.Grow(max(size, toxics.MaxHeldBody))
}

// Hold reads a body whose length may be -1 for unknown. If it is not whole, held is its beginning.
func (a *Allowance) Hold(body io.Reader, length int64) (held []byte, whole bool, err error) {
	if !a.Grow(length) {
		return nil, false, nil
	}
	buffer := bytes.NewBuffer(make([]byte, 0, max(length, 0)+bytes.MinRead))
	for limit := max(length, FreeToHold); ; limit = toxics.MaxHeldBody {
		_, err := buffer.ReadFrom(io.LimitReader(body, limit+1-int64(buffer.Len())))
		if size := int64(buffer.Len()); err != nil || size <= limit {
			a.shrink(size)
			return buffer.Bytes(), err == nil, err
		} else if !a.GrowUnknown(size) {
			return buffer.Bytes(), false, nil
		}
	}
}

func (a *Allowance) shrink(size int64) {
	if size < a.taken {
		a.room.Release(a.taken - size)
		a.taken = size
	}
}

// Release gives all of it back.
func (a *Allowance) Release() { a.shrink(0) }
