// Package replay runs the cases of replays.
package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/experiment"
	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// Runner runs cases.
type Runner struct {
	*experiment.Lab
	// Prove also runs each replay on the variants that it must fail on.
	Prove bool
	// Repeat runs each case so many times.
	Repeat int
	// Hold, if set, replaces the declared length of each outage. It may not shorten one.
	Hold time.Duration
	// Shard, if set, is the part of the cases to run.
	Shard *report.Shard
	// RerunFlags are added to the command that reruns one case.
	RerunFlags []string

	Progress report.Progress
	// Around, if set, is called for each case, and calls run or skips the case.
	// The result may still change when its replay is judged as a whole.
	Around func(result *report.Case, run func())
}

// batch is the trials of one replay on one variant, which are judged together.
type batch struct {
	trials []*trial
	left   atomic.Int64
}

// Run runs the cases and reports on them. If ctx ends, it reports on those that started.
func (r *Runner) Run(ctx context.Context, cases []*replayfile.Case) (*report.Report, error) {
	result := report.New(r.Seed)
	result.Command, result.Shard = "run", r.Shard
	cases, result.Notes = leaveOutWatches(cases)
	if err := r.checkHold(cases); err != nil {
		return nil, err
	}
	batches, err := r.plan(replayfile.TakeShard(cases, r.Shard, fmt.Sprintf("prove %t, repeat %d, hold %s", r.Prove, max(r.Repeat, 1), r.Hold)))
	if err != nil {
		return nil, err
	}
	var trials []*trial
	batchOf := map[*trial]*batch{}
	for _, b := range batches {
		trials = append(trials, b.trials...)
		for _, t := range b.trials {
			batchOf[t] = b
		}
	}
	r.Progress.Expect(len(trials))
	var mu sync.Mutex
	for _, group := range groups(trials) {
		r.Each(ctx, jobs(group), len(group), func(worker *experiment.Worker, i int) {
			t := group[i]
			run := func() {
				defer r.Progress.Running(t.result.Name())()
				t.repeat(ctx, worker, max(r.Repeat, 1), func() bool {
					next := worker.Upcoming()
					return next >= len(group) || group[next].on != t.on
				})
			}
			if r.Around != nil {
				r.Around(&t.result, run)
			} else {
				run()
			}
			if t.result.Verdict != report.Pass {
				t.result.Notes = append(t.result.Notes, t.Replay.Topology.Server.MaskedLogins()...)
			}
			b := batchOf[t]
			last := b.left.Add(-1) == 0
			if last && t.Replay.Distinct {
				lookAgain(ctx, worker, b.trials)
				judgeDistinct(b.trials)
			}
			mu.Lock()
			defer mu.Unlock()
			if !t.Replay.Distinct {
				r.finish(t)
			} else if last {
				r.finish(b.trials...)
			}
		})
	}
	for _, b := range batches {
		b.addTo(result)
	}
	result.Interrupted = ctx.Err() != nil
	result.Finish()
	return result, nil
}

func (r *Runner) checkHold(cases []*replayfile.Case) error {
	declared := false
	for _, c := range cases {
		for _, hold := range c.Holds {
			declared = true
			if r.Hold != 0 && r.Hold < hold.For {
				return hold.Pos.Errorf("--hold %s is shorter than the %s declared here; it may only lengthen an outage", conf.FormatDuration(r.Hold), conf.FormatDuration(hold.For))
			}
		}
	}
	if r.Hold != 0 && !declared {
		return errors.New("--hold would change nothing: no selected case declares a hold")
	}
	return nil
}

func (r *Runner) finish(final ...*trial) {
	for _, t := range final {
		if t.ran && t.proving == "" {
			r.Progress.Finished(&t.result)
		}
	}
}

func (r *Runner) plan(cases []*replayfile.Case) (batches []*batch, err error) {
	var proofs []*batch
	var unproven []error
	for len(cases) > 0 {
		replay := cases[0].Replay
		n := slices.IndexFunc(cases, func(c *replayfile.Case) bool { return c.Replay != replay })
		if n < 0 {
			n = len(cases)
		}
		own, err := r.newBatch(cases[:n], "")
		if err != nil {
			return nil, err
		}
		batches = append(batches, own)
		if r.Prove && len(replay.FailsOn) == 0 {
			unproven = append(unproven, replay.Pos.Errorf("replay %s has no fails_on, so --prove has no variant to show it failing on", replay.Name))
		}
		for _, variant := range replay.FailsOn {
			if !r.Prove {
				break
			}
			proof, err := r.newBatch(cases[:n], variant)
			if err != nil {
				return nil, err
			}
			proofs = append(proofs, proof)
		}
		cases = cases[n:]
	}
	return append(batches, proofs...), errors.Join(unproven...)
}

func (r *Runner) newBatch(cases []*replayfile.Case, proving string) (b *batch, err error) {
	b, known := new(batch), new(habits)
	b.left.Store(int64(len(cases)))
	for _, c := range cases {
		t := &trial{Case: c, on: c.Topology, proving: proving, longerHold: r.Hold, habits: known}
		if proving != "" {
			t.on, err = c.Topology.Variant(proving)
			if err != nil {
				return nil, err
			}
		}
		if t.on.Borrowed() && len(t.on.Variants) > 0 {
			return nil, c.Pos.Errorf("case %s would run on variant %s, and --server cannot boot variants", c.Name, t.on.VariantName())
		} else if t.on.Borrowed() && c.NeedsOwnInstance != nil {
			return nil, c.NeedsOwnInstance
		}
		var rerun []string
		if proving != "" {
			rerun = append(rerun, "--prove")
		}
		if r.Hold != 0 && len(c.Holds) > 0 { // alone, a case without a hold refuses the flag
			rerun = append(rerun, "--hold", conf.FormatDuration(r.Hold))
		}
		t.result = c.Result("run", r.Seed, append(rerun, r.RerunFlags...))
		t.result.Variant, t.result.Proving = t.on.VariantName(), proving != ""
		b.trials = append(b.trials, t)
	}
	return b, nil
}

// groups divides trials into those that may run side by side: the trials of
// one topology file, kept together by variant so that copies are reused.
func groups(trials []*trial) (all [][]*trial) {
	type key struct {
		path  string
		alone *replayfile.Replay
	}
	index, firstUse := map[key]int{}, map[*topology.Topology]int{}
	for i, t := range trials {
		k := key{path: t.on.Path}
		if t.Replay.Alone {
			k.alone = t.Replay
		}
		if _, seen := index[k]; !seen {
			index[k], all = len(all), append(all, nil)
		}
		if _, seen := firstUse[t.on]; !seen {
			firstUse[t.on] = i
		}
		all[index[k]] = append(all[index[k]], t)
	}
	for _, group := range all {
		slices.SortStableFunc(group, func(a, b *trial) int { return firstUse[a.on] - firstUse[b.on] })
	}
	return all
}

func jobs(group []*trial) int {
	if group[0].Replay.Alone {
		return 1
	}
	return slices.MinFunc(group, func(a, b *trial) int { return a.on.Copies() - b.on.Copies() }).on.Copies()
}

func (b *batch) addTo(result *report.Report) {
	first := b.trials[0]
	if first.proving == "" {
		for _, t := range b.trials {
			if t.ran {
				result.Cases = append(result.Cases, t.result)
			}
		}
	} else if b.left.Load() == 0 {
		result.Proofs = append(result.Proofs, b.proof())
	}
}

// proof counts only a failed check: a variant that cannot be judged proves nothing.
func (b *batch) proof() report.Proof {
	proof := report.Proof{Replay: b.trials[0].result.Replay, Variant: b.trials[0].proving, Cases: []report.Case{}}
	var failed []*report.Case
	for _, t := range b.trials {
		if t.result.Verdict != report.Pass {
			proof.Cases = append(proof.Cases, t.result)
		}
		if t.result.Verdict == report.Fail && !t.onlyDied {
			failed = append(failed, &t.result)
		}
	}
	switch {
	case len(failed) > 0:
		// A case that only looks like another says least about the bug.
		first := slices.MinFunc(failed, func(a, b *report.Case) int {
			return cmp.Compare(strings.Count(a.Problems[0].Wanted, "(distinct)"), strings.Count(b.Problems[0].Wanted, "(distinct)"))
		})
		proof.Verdict, proof.Detail = report.Pass, fmt.Sprintf("%d of %d failed; %s: %s", len(failed), len(b.trials), first.Case, first.Headline())
	case len(proof.Cases) > 0:
		proof.Verdict, proof.Detail = report.Invalid, "no check failed, and "+report.Count(len(proof.Cases), "case")+" could not be judged, which proves nothing"
	default:
		proof.Verdict, proof.Detail = report.Fail, "every case passed, so the replay does not notice this bug"
	}
	return proof
}

// leaveOutWatches also leaves out the cases that check nothing else.
func leaveOutWatches(all []*replayfile.Case) (cases []*replayfile.Case, notes []string) {
	for _, c := range all {
		if c.Replay.Watch != nil {
			notes = append(notes, fmt.Sprintf("The watches of %s were left out; faultproxy drill checks them: %s.", c.Replay.Name, strings.Join(c.Replay.Watch.Keys(), ", ")))
		}
		if c.Checks {
			cases = append(cases, c)
		} else {
			notes = append(notes, c.FullName()+" was left out, since only those check it.")
		}
	}
	return cases, slices.Compact(notes)
}
