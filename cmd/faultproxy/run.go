package main

import (
	"context"
	"errors"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/faultproxy/faultproxy/internal/replay"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "run replays: the CI gate",
		ArgsUsage: "PATH...",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "case", Usage: "run only the case with this `NAME`, or REPLAY/NAME"},
			&cli.StringSliceFlag{Name: "profile", Usage: "run only cases that inject the profile with this `NAME`"},
			topologyFlag(), serverFlag(),
			&cli.BoolFlag{Name: "prove", Usage: "also show that each replay fails on the variants in its fails_on"},
			seedFlag(),
			&cli.BoolFlag{Name: "json", Usage: "print the report as JSON; progress goes to standard error"},
		},
		Action: runReplays,
	}
}

func runReplays(ctx context.Context, cmd *cli.Command) error {
	if !cmd.Args().Present() {
		return errors.New("name the replays to run: faultproxy run PATH")
	}
	loader, err := loaderOf(cmd)
	if err != nil {
		return err
	}
	replays, err := loader.Load(cmd.Args().Slice())
	if err != nil {
		return err
	}
	cases, err := replay.Selection{Cases: cmd.StringSlice("case"), Profiles: cmd.StringSlice("profile")}.Select(replays)
	if err != nil {
		return err
	}
	terminal := report.NewTerminal(os.Stdout)
	if cmd.Bool("json") {
		terminal = report.NewTerminal(os.Stderr)
	}
	runner := replay.Runner{
		Session: replay.Session{Supervisor: new(service.Supervisor), Seed: seedOf(cmd)},
		Prove:   cmd.Bool("prove"),
		Planned: terminal.Expect, Finished: terminal.Case,
		Around: func(result *report.Case, run func()) {
			defer terminal.Running(result.Name())()
			run()
		},
	}
	defer runner.Supervisor.Close()
	if loader.Topology != "" {
		runner.RerunFlags = []string{"--topology", loader.Topology}
	}
	if loader.Server != nil {
		runner.RerunFlags = append(runner.RerunFlags, "--server", loader.Server.Client.URL())
	}
	result, err := runner.Run(ctx, cases)
	if err != nil {
		return err
	}
	terminal.Summary(result)
	if cmd.Bool("json") {
		if err := result.WriteJSON(os.Stdout); err != nil {
			return err
		}
	}
	return verdictError(result.Verdict)
}

func topologyFlag() cli.Flag {
	return &cli.StringFlag{Name: "topology", Usage: "use this `FILE` in place of the nearest faultproxy.yaml", TakesFile: true}
}

func serverFlag() cli.Flag {
	return &cli.StringFlag{Name: "server", Usage: "start nothing, and use the links of the server at this `URL`"}
}

func loaderOf(cmd *cli.Command) (loader *replay.Loader, err error) {
	loader = &replay.Loader{Env: service.Snapshot(), Topology: cmd.String("topology")}
	if cmd.IsSet("server") {
		loader.Server, err = topology.Connect(cmd.String("server"), os.Getenv("FAULTPROXY_TOKEN"))
	}
	return loader, err
}
