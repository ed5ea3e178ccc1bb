package sweep

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
	"github.com/faultproxy/faultproxy/internal/wait"
)

// idleWatch is long enough to see a heartbeat of two seconds twice.
const idleWatch = 4500 * time.Millisecond

// background is the calls that services make whether or not the probe runs: heartbeats, polling and blocking pops.
type background struct {
	mu      sync.Mutex
	calls   []*call
	watched time.Duration // the longest that the idle system has been
}

func (b *background) list() []*call {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clip(b.calls)
}

func (b *background) add(calls []*call, watched time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range calls {
		if !slices.ContainsFunc(b.calls, c.isSame) {
			b.calls = append(b.calls, c)
		}
	}
	b.watched = max(b.watched, watched)
}

// covers reports whether a call that is made once in so long would have been seen.
func (b *background) covers(period time.Duration) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return period <= max(b.watched*5/4, time.Second)
}

func (b *background) uses(link string) bool {
	return slices.ContainsFunc(b.list(), func(c *call) bool { return c.link == link })
}

// isQueueOf reports a late call on the very link that its caller waits on. That is how a worker takes a job, reports on it or connects again.
func (b *background) isQueueOf(c *call) bool {
	return c.late && slices.ContainsFunc(b.list(), func(idle *call) bool { return idle.link == c.link && idle.from == c.from })
}

// without returns the entries that are the probe's doing.
func (b *background) without(entries []journal.Entry) []journal.Entry {
	calls := b.list()
	if calls == nil {
		return entries
	}
	return slices.DeleteFunc(slices.Clone(entries), func(e journal.Entry) bool {
		return slices.ContainsFunc(calls, func(c *call) bool { return c.takes(&e) })
	})
}

// callOfEntry returns nil for what drivers do by themselves, and for the connections of a link that shows requests.
func (s *sweeper) callOfEntry(e journal.Entry) *call {
	protocol := s.links.protocol(e.Link)
	if sort := protocol.CallsOf(e); sort != nil {
		return s.callOf(s.routeOf(e, sort, nil))
	} else if !protocol.Takes(toxics.Request) && e.End != journal.Unreachable {
		return &call{link: e.Link, from: s.callerOf(e), protocol: protocol}
	}
	return nil
}

func (s *sweeper) callsOfEntries(entries []journal.Entry) (calls []*call) {
	for _, e := range entries {
		if c := s.callOfEntry(e); c != nil && !slices.ContainsFunc(calls, c.isSame) {
			calls = append(calls, c)
		}
	}
	return calls
}

func (s *sweeper) readJournal(ctx context.Context, network control.Network, after control.Cursor) []journal.Entry {
	page, _ := network.Read(ctx, control.Query{After: after}) // the next reader meets the error again
	links, _ := network.Links(ctx)
	s.links.learn(links)
	return page.Entries
}

func endOf(e journal.Entry) time.Time { return e.Start.Add(e.Duration()) }

// watchIdle follows the probe's first run. It learns what goes on without the probe, and how long the probe's own work outlasts its answer.
func (o *observer) watchIdle(ctx context.Context, run *experiment.Run) {
	answered := o.answered()
	outsideProbe := func(e journal.Entry) bool {
		return (isLate(e, answered) || e.Start.Before(o.started) && e.Start.After(run.Instance.LastUsed)) && (e.IsRequest() || e.End != "") && o.callOfEntry(e) != nil
	}
	wait.Sleep(ctx, evidence.LateWork)
	if !slices.ContainsFunc(o.readJournal(ctx, run.Instance.Network, ""), outsideProbe) {
		return
	}
	o.Progress.Status("watching the idle system")
	wait.Sleep(ctx, time.Until(answered.Add(idleWatch)))
	entries := o.readJournal(ctx, run.Instance.Network, "")
	o.background.add(slices.DeleteFunc(o.callsOfEntries(entries), func(c *call) bool {
		return !goesOnByItself(c.among(entries), o.started, answered.Add(idleWatch/2))
	}), idleWatch)
	o.work = work{outlastsProbe: true, longestPause: longestPause(o.ownWork(entries), answered)}
}

// goesOnByItself tells a call that is still waiting, or is made again well after the probe. Late work that is done once is the probe's.
func goesOnByItself(made []journal.Entry, probeStarted, wellAfter time.Time) bool {
	first, last := made[0], made[len(made)-1]
	if slices.ContainsFunc(made, func(e journal.Entry) bool { return e.IsRequest() && e.End == "" }) {
		return true
	}
	return last.Start.After(wellAfter) && (first.Start.Before(probeStarted) || last.Start.Sub(first.Start) > time.Second)
}

// watchIdleLonger follows a long run that saw new calls, which may be heartbeats too slow for the watches so far.
func (j *judge) watchIdleLonger(ctx context.Context, run *experiment.Run, lasted time.Duration) {
	wait.Sleep(ctx, max(j.work.quiet(), evidence.LateWork))
	start := run.Window.Position(ctx)
	wait.Sleep(ctx, lasted)
	seen := j.callsOfEntries(j.readJournal(ctx, run.Instance.Network, start))
	j.background.add(slices.DeleteFunc(seen, func(c *call) bool { return slices.ContainsFunc(j.attempt.base.calls, c.isSame) }), lasted)
	j.wire.Entries = j.background.without(j.wire.Entries)
}
