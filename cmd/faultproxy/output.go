package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/faultproxy/faultproxy/internal/report"
)

func outputFlags() []cli.Flag {
	return []cli.Flag{
		&cli.BoolFlag{Name: "json", Usage: "print the report as JSON; progress goes to standard error"},
		&cli.StringFlag{Name: "out", Usage: "write report.json, junit.xml and report.html to `DIR`", TakesFile: true},
	}
}

func shardFlag() cli.Flag {
	return &cli.StringFlag{Name: "shard", Usage: "do only part `I/N` of the work, as in 2/8; faultproxy report merges the parts"}
}

// judge makes a report. An error means that it could not.
type judge func(ctx context.Context, cmd *cli.Command, terminal *report.Terminal) (*report.Report, error)

// reporting runs a command that judges, and sends its report everywhere that the flags ask.
func reporting(run judge) cli.ActionFunc {
	return func(ctx context.Context, cmd *cli.Command) error {
		out, dir := io.Writer(os.Stdout), cmd.String("out")
		if cmd.Bool("json") {
			out = os.Stderr
		}
		// This proves the folder writable, and leaves no earlier pass there should we be killed.
		if dir != "" && cmd.Name != "report" {
			if err := report.Failed(cmd.Name, errors.New("the run did not finish")).WriteDir(dir); err != nil {
				return fmt.Errorf("--out: %w", err)
			}
		}
		terminal, github := report.NewTerminal(out), report.StartGitHub(out)
		result, err := run(ctx, cmd, terminal)
		if terminal.Status(""); err != nil {
			result = report.Failed(cmd.Name, err)
		} else {
			terminal.Summary(result)
		}
		err = errors.Join(err, github.Finish(result))
		if cmd.Bool("json") {
			err = errors.Join(err, result.WriteJSON(os.Stdout))
		}
		if dir != "" {
			err = errors.Join(err, result.WriteDir(dir))
		}
		if err != nil {
			return err
		}
		return verdictError(result.Verdict)
	}
}

func reportCommand() *cli.Command {
	return &cli.Command{
		Name: "report", Usage: "merge the reports of shards, and render them; a missing shard exits 2", ArgsUsage: "DIR...",
		Flags: outputFlags(),
		Action: reporting(func(_ context.Context, cmd *cli.Command, _ *report.Terminal) (*report.Report, error) {
			if !cmd.Args().Present() {
				return nil, errors.New("name the folders that --out wrote: faultproxy report DIR")
			}
			reports, err := report.Read(cmd.Args().Slice())
			if err != nil {
				return nil, err
			}
			return report.Merge(reports), nil
		}),
	}
}
