package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/faultproxy/faultproxy/internal/lint"
	"github.com/faultproxy/faultproxy/internal/replay"
	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/script"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "run replays: the CI gate",
		ArgsUsage: "PATH...",
		Flags: append([]cli.Flag{
			caseFlag(), suiteFlag(), profileFlag(), shardFlag(),
			&cli.BoolFlag{Name: "list", Usage: "print the selected cases, and run nothing"},
			&cli.BoolFlag{Name: "prove", Usage: "also show that each replay fails on the variants in its fails_on"},
			&cli.Uint16Flag{Name: "repeat", Value: 1, Usage: "run each case `N` times; a flaky one fails"},
			&cli.StringFlag{Name: "hold", Usage: "lengthen each declared outage to this `TIME`"},
			topologyFlag(), borrowFlag(), shareFlag(), seedFlag(),
		}, outputFlags()...),
		Action: func(ctx context.Context, cmd *cli.Command) error {
			if cmd.Bool("list") && cmd.IsSet("out") {
				return errors.New("--list runs nothing, so --out would have no report to write")
			} else if cmd.Bool("list") {
				return listCases(ctx, cmd)
			}
			return reporting(runReplays)(ctx, cmd)
		},
	}
}

func caseFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "case", Usage: "only the case with this `NAME`, or REPLAY/NAME"}
}

func suiteFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "suite", Usage: "the suite with this `NAME`, in place of the default one"}
}

func profileFlag() cli.Flag {
	return &cli.StringSliceFlag{Name: "profile", Usage: "only cases that inject the profile with this `NAME`"}
}

func selectCases(ctx context.Context, cmd *cli.Command) ([]*replayfile.Case, error) {
	if !cmd.Args().Present() {
		return nil, fmt.Errorf("name a replay file or a folder: faultproxy %s PATH", cmd.Name)
	}
	loader, err := loaderOf(ctx, cmd)
	if err != nil {
		return nil, err
	}
	if os.Getenv("FAULTPROXY_SERVER") != "" && !cmd.IsSet("server") {
		fmt.Fprintln(os.Stderr, cmd.Name, "starts links of its own; only --server makes it use a server's, and FAULTPROXY_SERVER does not")
	}
	replays, err := loader.Load(cmd.Args().Slice())
	if err != nil {
		return nil, lint.Conceal(err, loader.Env)
	}
	for _, file := range loader.LeftForSweep {
		fmt.Fprintln(os.Stderr, report.Printable(file), "has a probe and no cases, so it is left for faultproxy sweep")
	}
	return replayfile.Selection{Cases: cmd.StringSlice("case"), Profiles: cmd.StringSlice("profile"), Suites: cmd.StringSlice("suite")}.Select(replays)
}

func listCases(ctx context.Context, cmd *cli.Command) error {
	cases, err := selectCases(ctx, cmd)
	shard, shardErr := report.ParseShard(cmd.String("shard"))
	if err := errors.Join(err, shardErr); err != nil {
		return err
	}
	type listed struct {
		Replay string `json:"replay"`
		Case   string `json:"case"`
		File   string `json:"file"`
		Line   int    `json:"line"`
	}
	all := []listed{}
	for _, c := range replayfile.TakeShard(cases, shard) {
		all = append(all, listed{c.Replay.Name, c.Name, c.Pos.File, c.Pos.Line})
		if !cmd.Bool("json") {
			fmt.Println(report.Printable(c.Replay.Name + "/" + c.Name))
		}
	}
	if cmd.Bool("json") {
		return json.NewEncoder(os.Stdout).Encode(map[string][]listed{"cases": all})
	}
	return nil
}

func runReplays(ctx context.Context, cmd *cli.Command, progress report.Progress) (*report.Report, error) {
	runner := replay.Runner{
		Lab:   script.NewLab(new(service.Supervisor), seedOf(cmd)),
		Prove: cmd.Bool("prove"), Repeat: int(cmd.Uint16("repeat")), RerunFlags: repeatFlags(cmd, "topology", "server", "share", "repeat"),
		Progress: progress,
	}
	defer runner.Supervisor.Close()
	if runner.Repeat < 1 {
		return nil, errors.New("--repeat must be 1 or more")
	}
	cases, err := selectCases(ctx, cmd)
	if err == nil {
		runner.Shard, err = report.ParseShard(cmd.String("shard"))
	}
	if err == nil {
		runner.Hold, err = durationOf(cmd, "hold")
	}
	if err == nil && cmd.IsSet("hold") && runner.Hold == 0 {
		err = errors.New("--hold must be longer than 0s; it may only lengthen an outage")
	}
	if err != nil {
		return nil, err
	}
	return runner.Run(ctx, cases)
}

// repeatFlags returns those of the flags that were given, for a command that reruns part of this one.
func repeatFlags(cmd *cli.Command, names ...string) (args []string) {
	for _, name := range names {
		if !cmd.IsSet(name) {
			continue
		}
		values, isList := cmd.Value(name).([]string)
		if !isList {
			values = []string{fmt.Sprint(cmd.Value(name))}
		}
		for _, value := range values {
			args = append(args, "--"+name, secret.HideForms(value))
		}
	}
	return args
}

func topologyFlag() cli.Flag {
	return &cli.StringFlag{Name: "topology", Usage: "use this `FILE` in place of the nearest faultproxy.yaml", TakesFile: true}
}

func borrowFlag() cli.Flag {
	return serverFlag("start nothing, and use the links of the server at this `URL`", "")
}

func loaderOf(ctx context.Context, cmd *cli.Command) (loader *replayfile.Loader, err error) {
	loader = &replayfile.Loader{Env: service.Snapshot(), Topology: cmd.String("topology")}
	servers, err := serversOf(cmd)
	switch {
	case err != nil:
	case cmd.IsSet("server"):
		loader.Server, err = topology.Connect(ctx, servers)
	case cmd.IsSet("share"):
		err = errors.New("--share picks among servers, so it needs --server")
	}
	return loader, err
}
