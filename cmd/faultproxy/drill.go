package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/faultproxy/faultproxy/internal/drill"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/script"
	"github.com/faultproxy/faultproxy/internal/service"
)

func drillSettings() []cli.Flag {
	const limits, abort = "Limits, which give the exit code", "Abort limits, which also end the fault at once"
	return []cli.Flag{
		&cli.StringFlag{Name: "for", Usage: "hold each fault for this `TIME`", DefaultText: "30s, or its hold"},
		&cli.StringFlag{Name: "rate", Value: "5/s", Usage: "fire the probe at this `RATE`, answered or not"},
		&cli.StringFlag{Name: "baseline", Value: "3s", Usage: "probe for this `TIME` before each fault"},
		&cli.StringFlag{Name: "settle", Value: "3s", Usage: "call it cleared once healthy has stayed for this `TIME`"},
		&cli.StringFlag{Name: "give-up", Value: "1m", Usage: "stop waiting for recovery after this `TIME`"},
		&cli.StringFlag{Name: "detect-within", Category: limits, Usage: "the most `TIME` until expect first holds"},
		&cli.StringFlag{Name: "clear-within", Category: limits, Usage: "the most `TIME` until healthy holds and stays", DefaultText: "the replay's recover"},
		&cli.StringFlag{Name: "min-success", Category: limits, Usage: "the least `SHARE` of probes that are healthy under the fault, as in 99%"},
		&cli.StringFlag{Name: "max-p99", Category: limits, Usage: "the most `TIME` for a phase's 99th percentile"},
		&cli.FloatFlag{Name: "max-calls", Category: limits, Usage: "the most calls on one link for each probe, as a `NUMBER`", HideDefault: true},
		&cli.Uint32Flag{Name: "abort-failures", Category: abort, Usage: "when over `N` probes have not been healthy", HideDefault: true},
		&cli.StringFlag{Name: "abort-latency", Category: abort, Usage: "when a probe has taken over this `TIME`"},
		&cli.FloatFlag{Name: "abort-calls", Category: abort, Usage: "when a link takes over this `NUMBER` of calls for each probe", HideDefault: true},
		topologyFlag(), borrowFlag(), shareFlag(),
	}
}

func drillCommand() *cli.Command {
	return &cli.Command{
		Name:      "drill",
		Usage:     "play a case's faults under steady probing; time detection, alerts and recovery",
		ArgsUsage: "REPLAY...",
		Flags:     append(append(drillSettings(), caseFlag(), suiteFlag(), profileFlag(), seedFlag()), outputFlags()...),
		Action:    reporting(runDrill),
	}
}

func runDrill(ctx context.Context, cmd *cli.Command, progress report.Progress) (*report.Report, error) {
	options, err := drillOptions(cmd)
	if err != nil {
		return nil, err
	}
	cases, err := selectCases(ctx, cmd)
	if err != nil {
		return nil, err
	}
	d := drill.Drill{
		Lab:     script.NewLab(new(service.Supervisor), seedOf(cmd)),
		Options: options, Named: cmd.IsSet("case"), Progress: progress,
	}
	defer d.Supervisor.Close()
	for _, flag := range drillSettings() {
		d.Rerun = append(d.Rerun, repeatFlags(cmd, flag.Names()[0])...)
	}
	return d.Run(ctx, cases)
}

func drillOptions(cmd *cli.Command) (drill.Options, error) {
	o := drill.Options{MaxCalls: cmd.Float("max-calls"), AbortCalls: cmd.Float("abort-calls")}
	if cmd.IsSet("abort-failures") {
		o.AbortFailures = new(int(cmd.Uint32("abort-failures")))
	}
	var errs []error
	for flag, target := range map[string]*time.Duration{
		"for": &o.Hold, "baseline": &o.Baseline, "settle": &o.Settle, "give-up": &o.GiveUp,
		"detect-within": &o.DetectWithin, "clear-within": &o.ClearWithin, "max-p99": &o.MaxP99, "abort-latency": &o.AbortLatency,
	} {
		var err error
		*target, err = durationOf(cmd, flag)
		errs = append(errs, err)
	}
	for _, flag := range []string{"max-calls", "abort-calls"} {
		if cmd.IsSet(flag) && !(cmd.Float(flag) > 0) {
			errs = append(errs, fmt.Errorf("--%s must be above 0", flag))
		}
	}
	if err := o.Rate.UnmarshalText([]byte(cmd.String("rate"))); err != nil {
		errs = append(errs, fmt.Errorf("--rate: %w", err))
	}
	if cmd.IsSet("min-success") {
		number, isShare := strings.CutSuffix(cmd.String("min-success"), "%")
		var err error
		o.MinSuccess, err = strconv.ParseFloat(number, 64)
		if err != nil || !isShare || !(o.MinSuccess >= 0 && o.MinSuccess <= 100) {
			errs = append(errs, errors.New("--min-success is a share from 0% to 100%, with its sign"))
		}
	}
	return o, errors.Join(errs...)
}
