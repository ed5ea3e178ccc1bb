// Package drill measures how a system takes a fault that lasts.
package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/report"
)

// The defaults and limits of a drill.
const (
	DefaultHold = 30 * time.Second
	MaxRate     = 1000 // probes a second
	MaxWaiting  = 1000 // probes without an answer
	MaxProbes   = 2_000_000
)

// Options say how to drill. A zero limit is not checked.
type Options struct {
	Rate     conf.Frequency
	Baseline time.Duration
	Hold     time.Duration // of each fault; zero is what the case declares, or DefaultHold
	Settle   time.Duration // how long healthy must stay
	GiveUp   time.Duration // how long recovery is waited for

	DetectWithin time.Duration
	ClearWithin  time.Duration // zero is the replay's recover
	MinSuccess   float64       // percent, under the fault
	MaxP99       time.Duration
	MaxCalls     float64 // on one link, for each probe

	AbortFailures *int
	AbortLatency  time.Duration
	AbortCalls    float64
}

func (o *Options) interval() time.Duration { return o.Rate.Per / time.Duration(o.Rate.Count) }

// Drill runs cases in turn.
type Drill struct {
	*experiment.Lab
	Options
	// Named says that the cases were asked for by name, so that one which cannot be drilled is an error.
	Named bool
	// Rerun is the flags that repeat this drill.
	Rerun    []string
	Progress report.Progress
}

// Run drills the cases. It stops at one that is aborted, or cannot be judged.
func (d *Drill) Run(ctx context.Context, cases []*replayfile.Case) (*report.Report, error) {
	result := report.New(d.Seed)
	result.Command = "drill"
	rounds, err := d.plan(cases, result)
	if err != nil {
		return nil, err
	}
	d.Each(ctx, 1, 1, func(worker *experiment.Worker, _ int) {
		for i, r := range rounds {
			r.run(ctx, worker)
			result.Cases = append(result.Cases, r.result)
			d.Progress.Finished(&r.result)
			if stop := r.aborted != "" || r.result.Verdict == report.Invalid; stop || ctx.Err() != nil {
				if left := len(rounds) - i - 1; left > 0 {
					result.Notes = append(result.Notes, fmt.Sprintf("The drill stopped there, with %s left.", report.Count(left, "case")))
				}
				return
			}
		}
	})
	result.Interrupted = ctx.Err() != nil
	result.Finish()
	return result, nil
}

func (d *Drill) plan(cases []*replayfile.Case, result *report.Report) (rounds []*round, err error) {
	if d.Rate.Count < 1 || d.interval() < time.Second/MaxRate {
		return nil, fmt.Errorf("--rate must be above 0 and at most %d/s", MaxRate)
	}
	var passedOver []string
	var reasons []error
	for _, c := range cases {
		rehearsal, err := rehearse(c)
		if err != nil {
			passedOver, reasons = append(passedOver, c.Name), append(reasons, err)
			continue
		}
		r, err := d.newRound(c, rehearsal)
		if err != nil {
			return nil, err
		}
		rounds = append(rounds, r)
	}
	if rounds == nil || d.Named && reasons != nil {
		return nil, errors.Join(reasons...)
	}
	if passedOver != nil {
		result.Notes = append(result.Notes, "Not drilled (--case NAME says why): "+strings.Join(passedOver, ", ")+".")
	}
	return rounds, nil
}

func (d *Drill) newRound(c *replayfile.Case, rehearsal *rehearsal) (*round, error) {
	o := d.Options
	o.ClearWithin = cmp.Or(o.ClearWithin, c.Replay.RecoverWithin())
	o.GiveUp = max(o.GiveUp, o.ClearWithin)
	length := o.Baseline + o.GiveUp + time.Duration(rehearsal.stages())*cmp.Or(o.Hold, DefaultHold)
	for _, hold := range c.Holds {
		if o.Hold != 0 && o.Hold < hold.For {
			return nil, hold.Pos.Errorf("--for %s is shorter than the %s declared here; it may only lengthen an outage", conf.FormatDuration(o.Hold), conf.FormatDuration(hold.For))
		}
		length += hold.For
	}
	switch {
	case cmp.Or(o.Hold, DefaultHold) < o.interval():
		return nil, errors.New("--for is shorter than the time between probes, so the fault might meet none; raise --rate")
	case length/o.interval() > MaxProbes:
		return nil, fmt.Errorf("this drill could take over the limit of %d probes for one case; lower --rate or --for", MaxProbes)
	case !rehearsal.hasProbe() && (o.DetectWithin > 0 || o.MinSuccess > 0 || o.MaxP99 > 0 || o.MaxCalls > 0):
		return nil, c.Pos.Errorf("replay %s has no probe, so there is nothing to hold to these limits", c.Replay.Name)
	}
	return &round{Options: o, of: c, rehearsal: rehearsal, progress: d.Progress, result: c.Result("drill", d.Seed, d.Rerun)}, nil
}
