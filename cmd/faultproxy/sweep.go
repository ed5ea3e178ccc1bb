package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/faultproxy/faultproxy/internal/hosts"
	"github.com/faultproxy/faultproxy/internal/lint"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/report/render"
	"github.com/faultproxy/faultproxy/internal/script"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/sweep"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

func sweepCommand() *cli.Command {
	return &cli.Command{
		Name:      "sweep",
		Usage:     "find the calls that a program makes, fail each in every way, and grade what it then says",
		UsageText: "faultproxy sweep [options] -- COMMAND...\nfaultproxy sweep REPLAY [options]",
		Flags: append([]cli.Flag{
			&cli.StringSliceFlag{Name: "link", Usage: "capture nothing, and set the command's variable to a link: `NAME=UPSTREAM`"},
			&cli.StringSliceFlag{Name: "live", Usage: "this `HOST` beyond loopback may be called many times, writes included"},
			&cli.StringFlag{Name: "deadline", Value: "60s", Usage: "wait this `TIME` for a probe's answer"},
			&cli.Uint8Flag{Name: "depth", Value: sweep.DefaultDepth, Usage: "try at most `N` faults at once"},
			&cli.StringFlag{Name: "budget", Usage: "begin no case after this `TIME`, and say what was not tried"},
			&cli.BoolFlag{Name: "strict", Usage: "slow, degraded, vague and unproven fail the run too"},
			&cli.StringSliceFlag{Name: "fail-on", Usage: "this `VERDICT` fails the run too"},
			&cli.Uint8Flag{Name: "healthy-exit", Usage: "the command exits with `N` when all is well"},
			&cli.StringFlag{Name: "before", Usage: "run this shell `COMMAND` before each probe, to empty a cache or reset data"},
			&cli.StringSliceFlag{Name: "optional", Usage: "losing the link or call with this `NAME` is by design"},
			&cli.StringSliceFlag{Name: "read-only", Usage: "requests like `'POST /search'` change nothing"},
			&cli.StringSliceFlag{Name: "only", Usage: "only the link, call or fault with this `NAME`"},
			&cli.StringSliceFlag{Name: "skip", Usage: "all but the link, call or fault with this `NAME`"},
			&cli.BoolFlag{Name: "plan", Usage: "learn the calls, list the cases and estimate the time, but inject nothing"},
			&cli.Uint8Flag{Name: "jobs", Usage: "run at most `N` cases at once", DefaultText: "the topology's jobs; a command's waits overlap if they can"},
			&cli.StringFlag{Name: "emit", Usage: "write each finding to `DIR` as a replay", TakesFile: true},
			&cli.StringFlag{Name: "baseline", Usage: "accept the findings listed in `FILE`", TakesFile: true},
			&cli.BoolFlag{Name: "update-baseline", Usage: "write today's findings to the baseline file"},
			&cli.StringFlag{Name: "variant", Usage: "sweep the topology's variant with this `NAME`"},
			topologyFlag(), shardFlag(), seedFlag(),
		}, outputFlags()...),
		Action: func(ctx context.Context, cmd *cli.Command) error {
			if cmd.Bool("plan") {
				return planSweep(ctx, cmd)
			}
			return reporting(runSweep)(ctx, cmd)
		},
	}
}

func sweepTarget(ctx context.Context, cmd *cli.Command) (target *sweep.Target, err error) {
	loader, err := loaderOf(ctx, cmd)
	if err != nil {
		return nil, err
	}
	loader.RewriteURLs = true

	switch {
	case sweepsCommand(cmd) && (cmd.IsSet("variant") || cmd.IsSet("topology")):
		return nil, errors.New("--variant and --topology go with a replay, not with a command")
	case sweepsCommand(cmd):
		target, err = sweep.FromCommand(loader, cmd.StringSlice("link"), cmd.Args().Slice(), int(cmd.Uint8("healthy-exit")))
	case cmd.NArg() != 1:
		return nil, errors.New("give one replay file, or a command: faultproxy sweep -- COMMAND")
	case cmd.IsSet("healthy-exit"):
		return nil, errors.New("--healthy-exit goes with a command; a replay says it with healthy: {exit: N}")
	default:
		target, err = sweep.FromReplay(loader, cmd.Args().First(), cmd.String("variant"))
	}
	if err == nil && cmd.IsSet("live") && !target.Topology.Captures() {
		err = errors.New("--live goes with capture; the upstream of a link is always called for real")
	}
	return target, lint.Conceal(err, loader.Env)
}

// sweepsCommand tells a command from a replay, which may follow -- too.
func sweepsCommand(cmd *cli.Command) bool {
	if cmd.IsSet("link") || !slices.Contains(os.Args, "--") {
		return cmd.IsSet("link")
	}
	_, notProgram := exec.LookPath(cmd.Args().First())
	_, notFile := os.Stat(cmd.Args().First())
	return cmd.NArg() != 1 || !replayName.MatchString(cmd.Args().First()) && (notProgram == nil || notFile != nil || filepath.Ext(cmd.Args().First()) != "")
}

var replayName = regexp.MustCompile(`(?i)\.(ya?ml|json)$`)

func sweepOptions(ctx context.Context, cmd *cli.Command, progress report.Progress) (sweep.Options, error) {
	o := sweep.Options{
		Lab: script.NewLab(new(service.Supervisor), seedOf(cmd)), Progress: progress,
		Jobs: int(cmd.Uint8("jobs")), Failing: report.FailingGrades(cmd.Bool("strict")), EmitDir: cmd.String("emit"), Before: cmd.String("before"),
		Only: cmd.StringSlice("only"), Skip: cmd.StringSlice("skip"), Optional: cmd.StringSlice("optional"), Live: cmd.StringSlice("live"), Version: version(),
	}
	errs := make([]error, 4)
	o.Target, errs[0] = sweepTarget(ctx, cmd)
	o.Deadline, errs[1] = durationOf(cmd, "deadline")
	if errs[1] == nil && o.Deadline == 0 {
		errs[1] = errors.New("--deadline must be longer than 0s")
	}
	budget, err := durationOf(cmd, "budget")
	o.Budget, o.Depth, errs = budget, int(cmd.Uint8("depth")), append(errs, err)
	if o.Depth == 0 {
		errs = append(errs, errors.New("--depth must be 1 or more"))
	}
	o.Shard, errs[2] = report.ParseShard(cmd.String("shard"))
	if cmd.IsSet("baseline") {
		o.Accepted, errs[3] = sweep.ReadAccepted(cmd.String("baseline"), cmd.Bool("update-baseline"))
	} else if cmd.Bool("update-baseline") {
		errs[3] = errors.New("--update-baseline needs --baseline FILE")
	}
	for _, text := range cmd.StringSlice("read-only") {
		match, err := toxics.ParseMatch(text)
		o.Reads, errs = append(o.Reads, match), append(errs, err)
	}
	for _, pattern := range o.Live {
		if err := hosts.Check(pattern); err != nil {
			errs = append(errs, fmt.Errorf("--live: %w", err))
		}
	}
	for _, name := range cmd.StringSlice("fail-on") {
		grade, err := report.ParseGrade(name)
		if err != nil {
			errs = append(errs, fmt.Errorf("--fail-on: %w", err))
		}
		o.Failing = append(o.Failing, grade)
	}
	same := repeatFlags(cmd, "deadline", "depth", "variant", "topology", "healthy-exit", "before")
	if cmd.Bool("strict") {
		same = append(same, "--strict")
	}
	for _, name := range []string{"link", "live", "read-only", "optional", "fail-on"} {
		for _, value := range cmd.StringSlice(name) {
			same = append(same, "--"+name, secret.HideForms(value))
		}
	}
	o.Rerun = func(flags ...string) string {
		return service.Command{Args: slices.Concat([]string{"faultproxy", "sweep"}, same, flags, []string{"--"}, cmd.Args().Slice())}.String()
	}
	return o, cmp.Or(errs...)
}

func planSweep(ctx context.Context, cmd *cli.Command) error {
	o, err := sweepOptions(ctx, cmd, render.NewTerminal(os.Stderr))
	if err != nil {
		return err
	}
	defer o.Lab.Supervisor.Close()
	plan, err := sweep.MakePlan(ctx, o)
	if err != nil {
		return err
	}
	if cmd.Bool("json") {
		return json.NewEncoder(os.Stdout).Encode(plan)
	}
	for _, c := range plan.Cases {
		fmt.Println(report.Printable(c.Link + " " + c.Call + ": " + c.Fault))
	}
	fmt.Println(plan.Estimate())
	return nil
}

func runSweep(ctx context.Context, cmd *cli.Command, progress report.Progress) (*report.Report, error) {
	o, err := sweepOptions(ctx, cmd, progress)
	if err != nil {
		return nil, err
	}
	defer o.Lab.Supervisor.Close()
	result, err := sweep.Run(ctx, o)
	switch {
	case err != nil || o.Accepted == nil:
	case cmd.Bool("update-baseline") && !result.Interrupted:
		if err := o.Accepted.Update(cmd.String("baseline"), result); err != nil {
			result.Spoil(err)
		}
	default:
		o.Accepted.NoteOutdated(result)
	}
	return result, err
}
