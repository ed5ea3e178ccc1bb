package link

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// hit counts a fault that took effect on a request.
func hit(record *journal.Record, fault *toxics.Active) {
	fault.Hit()
	record.Blame(fault.Kind.Name)
}

// forgetCleared takes out of a plan the faults that were cleared while its request waited.
func forgetCleared(plan *toxics.Plan) {
	if plan.Stop != nil && plan.Stop.IsCleared() {
		plan.Stop, plan.Fate = nil, toxics.Forwarded
	}
	if plan.Drop != nil && plan.Drop.IsCleared() {
		plan.Drop = nil
	}
	if plan.Repeat != nil && plan.Repeat.IsCleared() {
		plan.Repeat = nil
	}
	plan.Shapers = slices.DeleteFunc(plan.Shapers, (*toxics.Active).IsCleared)
}

// obstruct carries out the part of a plan that comes before forwarding, the
// same for every protocol. It returns how the exchange is to end, or "" if the
// request goes on to be forwarded or answered. A hang calls watchClient for a
// channel that closes when the client leaves.
func obstruct(ctx context.Context, plan *toxics.Plan, record *journal.Record, watchClient func() <-chan struct{}) journal.End {
	for _, delay := range plan.Delays {
		if delay.Fault.IsCleared() {
			continue
		}
		hit(record, delay.Fault)
		if delay.Fault.Wait(ctx, delay.For) != nil {
			return journal.ClientLeft
		}
	}
	if forgetCleared(plan); plan.Stop != nil {
		hit(record, plan.Stop)
		record.Update(func(e *journal.Entry) { e.Stopped = true })
	}
	switch plan.Fate {
	case toxics.WasReset:
		return journal.Reset
	case toxics.Hung:
		var timeUp <-chan time.Time
		if plan.HangFor > 0 {
			timeUp = time.After(plan.HangFor)
		}
		select {
		case <-timeUp:
		case <-plan.Stop.Cleared():
		case <-watchClient():
			return journal.ClientLeft
		case <-ctx.Done():
			return journal.ClientLeft
		}
		return journal.Cut
	default:
		return ""
	}
}

// shape runs a reply through what changes it: the link's own rewriting, and then the faults.
func (c *conn) shape(room *allowance, plan *toxics.Plan, reply *toxics.Reply, request func() http.Header) error {
	reply.Read = room.hold
	if own := c.route.ownURLs; own.rewrites() {
		own.rewriteReply(reply, httpScheme(c.route.endsTLS())+"://"+cmp.Or(request().Get("Host"), c.client.LocalAddr().String()))
	}
	for _, a := range plan.Shapers {
		if err := a.Effect.(toxics.Shaper).Shape(room.ctx, reply, a, func() { hit(room.record, a) }); err != nil {
			return err
		}
	}
	return nil
}
