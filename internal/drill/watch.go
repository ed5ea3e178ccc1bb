package drill

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/faultproxy/faultproxy/internal/checks"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/script"
	"github.com/faultproxy/faultproxy/internal/topology"
	"github.com/faultproxy/faultproxy/internal/wait"
)

// watcher polls a watch all through a drill.
type watcher struct {
	*script.Watch
	name     string
	instance *topology.Instance
	began    time.Time

	mu       sync.Mutex
	firing   [][2]time.Duration // from and to; the last has no end while it fires
	answered time.Duration      // when a poll last told how it stands; zero until then
	trouble  string             // why the latest did not, if it did not
	last     report.Step
	unmet    []report.Problem // of the latest poll under a fault that did not fire
}

// watchers is those of one drill.
type watchers struct {
	all     []*watcher
	cancel  context.CancelFunc
	polling sync.WaitGroup
}

func (r *round) startWatchers(ctx context.Context) error {
	const shortestPause = 100 * time.Millisecond
	ctx, r.watchers.cancel = context.WithCancel(ctx)
	for _, name := range r.of.Replay.Watch.Keys() {
		watch, err := r.rehearsal.newSite("watch " + name).Watch(r.of.Replay.Watch.Get(name))
		if err != nil {
			return err
		}
		w := &watcher{Watch: watch, name: name, instance: r.instance, began: r.probes.began}
		judge, err := w.newJudge(ctx)
		if err != nil {
			return err
		}
		r.watchers.all = append(r.watchers.all, w)
		r.watchers.polling.Go(func() {
			for ctx.Err() == nil {
				judge = w.poll(ctx, judge)
				wait.Sleep(ctx, min(max(r.interval(), shortestPause), time.Second))
			}
		})
	}
	return nil
}

func (ws *watchers) stop() {
	if ws.cancel != nil {
		ws.cancel()
	}
	ws.polling.Wait()
}

func (ws *watchers) every(holds func(*watcher) bool) bool {
	return !slices.ContainsFunc(ws.all, func(w *watcher) bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return !holds(w)
	})
}

// newJudge sees the calls and the logs from now on.
func (w *watcher) newJudge(ctx context.Context) (*checks.Judge, error) {
	run, err := experiment.NewRun(ctx, w.instance, new(report.Case))
	return &checks.Judge{Run: run}, err
}

func (w *watcher) isFiring() bool { return len(w.firing) > 0 && w.firing[len(w.firing)-1][1] == 0 }

// poll returns the judge for the next. A poll that gets no proper answer says nothing, so a monitor that is down is never taken for a quiet one.
func (w *watcher) poll(ctx context.Context, judge *checks.Judge) *checks.Judge {
	wasFiring, wanted := w.isFiring(), w.Fires // only this goroutine changes that
	if wasFiring && w.Stops != nil {
		wanted = w.Stops
	}
	var out *probe.Output
	var unmet []report.Problem
	var err error
	step := report.Step{Step: "watch " + w.name, Start: time.Now()}
	if w.HasOutput() {
		action := w.Action
		out, err = action.Do(ctx, w.instance)
		step.Seconds, step.Outcome, step.Output = out.Elapsed.Seconds(), out.Outcome(), report.KeptOutput(out.Text())
		if err == nil && !wanted.AllowsFor(out) {
			err = errors.New("it got " + out.Outcome())
		}
	}
	if err == nil {
		unmet, err = judge.Check(ctx, wanted, out)
	}
	if i := slices.IndexFunc(unmet, func(p report.Problem) bool { return p.Invalid }); i >= 0 {
		err = errors.New(unmet[i].Got)
	}
	firing := (len(unmet) == 0) == (wanted == w.Fires)
	if ctx.Err() != nil || !w.note(firing, step, unmet, err) || w.Stops == nil {
		return judge
	}
	if next, err := w.newJudge(ctx); err == nil {
		return next
	}
	return judge
}

// note reports whether the watch has begun or ceased to fire.
func (w *watcher) note(firing bool, step report.Step, unmet []report.Problem, err error) (changed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		w.trouble = err.Error()
		return false
	}
	w.answered, w.trouble, changed = time.Since(w.began), "", firing != w.isFiring()
	switch {
	case changed && firing:
		w.firing, w.last = append(w.firing, [2]time.Duration{w.answered}), step
	case changed:
		w.firing[len(w.firing)-1][1] = w.answered
	case w.firing == nil:
		w.last, w.unmet = step, unmet
	}
	return changed
}

// hasStopped holds once it has stayed quiet for so long since the last fault's end.
func (w *watcher) hasStopped(cleared, settle time.Duration) bool {
	return w.firing != nil && !w.isFiring() && w.answered-max(w.firing[len(w.firing)-1][1], cleared) >= settle
}

// isOver reports that there is nothing more to wait for.
func (w *watcher) isOver(o *Options, onset time.Duration, p progress) bool {
	switch {
	case w.firing == nil && w.Within > 0 && w.answered-onset > w.Within:
		return true
	case w.firing != nil && !w.CanStop(), w.hasStopped(p.cleared, o.Settle):
		return true
	}
	return p.now-p.cleared > max(o.GiveUp, w.StopsWithin)+o.Settle && p.now-onset > w.Within
}

func (w *watcher) measure(log *probeLog, settle time.Duration) report.Watch {
	m := report.Watch{Name: w.name, Firing: [][2]float64{}}
	for _, span := range w.firing {
		m.Firing = append(m.Firing, [2]float64{span[0].Seconds(), cmp.Or(span[1], log.ended).Seconds()})
	}
	if w.firing != nil {
		m.Fire = new((w.firing[0][0] - log.onset).Seconds())
	}
	if !w.CanStop() && w.firing != nil {
		m.Firing[0][1] = m.Firing[0][0] // it is a moment
	} else if w.hasStopped(log.cleared, settle) {
		m.Stop = new(max(w.firing[len(w.firing)-1][1]-log.cleared, 0).Seconds())
	}
	return m
}

func (w *watcher) judge(m report.Watch, log *probeLog) []report.Problem {
	failed := func(wanted, got string) []report.Problem {
		return []report.Problem{report.FailedAt(w.Pos, "watch "+w.name+" to "+wanted, got)}
	}
	fire := "fire"
	if w.Within > 0 {
		fire += " within " + conf.FormatDuration(w.Within) + " of the first fault"
	}
	switch {
	case m.Fire != nil && w.Within > 0 && *m.Fire > w.Within.Seconds():
		return failed(fire, "it took "+report.Seconds(*m.Fire))
	case w.trouble != "" && (m.Fire == nil || m.Stop == nil && w.CanStop()):
		return []report.Problem{report.InvalidAt(w.Pos, "watch %s could not be read: %s", w.name, w.trouble)}
	case m.Fire == nil:
		return append(failed(fire, "it had not after "+report.Seconds((log.ended-log.onset).Seconds())), w.unmet...)
	case m.Stop == nil && w.CanStop():
		return failed("stop after the last fault's end", "it had not after "+report.Seconds((log.ended-log.cleared).Seconds()))
	case w.StopsWithin > 0 && *m.Stop > w.StopsWithin.Seconds():
		return failed("stop within "+conf.FormatDuration(w.StopsWithin)+" of the last fault's end", "it took "+report.Seconds(*m.Stop))
	}
	return nil
}

// checkBaseline says why a watch could show nothing of the faults, if it could not.
func (w *watcher) checkBaseline(result *report.Case) bool {
	switch {
	case w.firing != nil:
		result.Add(report.InvalidAt(w.Pos, "watch %s fires before any fault, so nothing was injected", w.name))
	case w.answered == 0:
		result.Add(report.InvalidAt(w.Pos, "watch %s could not be read before any fault, so nothing was injected: %s", w.name, cmp.Or(w.trouble, "it did not answer")))
	default:
		return true
	}
	return false
}
