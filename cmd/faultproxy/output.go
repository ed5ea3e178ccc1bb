package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/faultproxy/faultproxy/internal/drill"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/report/render"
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
type judge func(ctx context.Context, cmd *cli.Command, progress report.Progress) (*report.Report, error)

// reporting runs a command that judges, and sends its report everywhere that the flags ask.
func reporting(run judge) cli.ActionFunc {
	return func(ctx context.Context, cmd *cli.Command) error {
		out, dir := io.Writer(os.Stdout), cmd.String("out")
		if cmd.Bool("json") {
			out = os.Stderr
		}
		// This proves the folder writable, and leaves no earlier pass there should we be killed.
		if dir != "" && cmd.Name != "report" {
			if err := invalidate(cmd, errors.New("the run did not finish")); err != nil {
				return err
			}
		}
		// A reader that has left, as head does, must not cost the report.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		terminal, github := render.NewTerminal(out), render.StartGitHub(out)
		result, err := run(ctx, cmd, terminal)
		terminal.Status("")
		if err != nil {
			result = report.Failed(cmd.Name, err)
		} else {
			result.Clean()
			terminal.Summary(result)
		}
		err = errors.Join(err, github.Finish(result))
		if cmd.Bool("json") {
			err = errors.Join(err, result.WriteJSON(os.Stdout))
		}
		if dir != "" {
			if writeErr := render.WriteDir(result, dir); writeErr != nil {
				err = errors.Join(err, writeErr)
				removeStale(cmd)
			} else if err == nil {
				terminal.Say("wrote " + filepath.Join(dir, "report.html") + ", report.json and junit.xml")
			}
		}
		if err != nil {
			return err
		}
		return verdictError(result.Verdict)
	}
}

// invalidate puts a report of why there is none in --out.
func invalidate(cmd *cli.Command, why error) error {
	if err := render.WriteDir(report.Failed(cmd.Name, why), cmd.String("out")); err != nil {
		removeStale(cmd)
		return fmt.Errorf("--out: %w", err)
	}
	return nil
}

// removeStale takes an earlier pass out of an --out that could not be written, unless that is what was to be merged.
func removeStale(cmd *cli.Command) {
	out, _ := os.Stat(cmd.String("out"))
	isOut := func(path string) bool {
		input, _ := os.Stat(filepath.Clean(strings.TrimSuffix(path, "report.json")))
		return os.SameFile(input, out)
	}
	if cmd.Name != "report" || !slices.ContainsFunc(cmd.Args().Slice(), isOut) {
		render.RemoveFrom(cmd.String("out"))
	}
}

// invalidateUnparsed is invalidate for a command line with a mistake, in which --out may come after that.
func invalidateUnparsed(cmd *cli.Command, why error) {
	if !slices.Contains([]string{"run", "sweep", "drill"}, cmd.Name) {
		return
	}
	for i, arg := range os.Args {
		name, dir, joined := strings.Cut(arg, "=")
		if arg == "--" {
			return
		} else if !joined && i+1 < len(os.Args) {
			dir = os.Args[i+1]
		}
		if _, err := os.Stat(filepath.Join(dir, "report.json")); err == nil && (name == "--out" || name == "-out") && cmd.Set("out", dir) == nil {
			_ = invalidate(cmd, why) // the mistake is the error to show
		}
	}
}

func reportCommand() *cli.Command {
	return &cli.Command{
		Name: "report", Usage: "merge the reports of shards, or write one of what was done on a server", ArgsUsage: "DIR...",
		Description: "A missing shard exits 2.",
		Flags: append(outputFlags(), serverFlag("report on the faults and the traffic of the server at this `URL`", ""),
			&cli.StringFlag{Name: "since", Value: "1h", Usage: "with --server, go back this `TIME`"}),
		Action: reporting(func(ctx context.Context, cmd *cli.Command, progress report.Progress) (*report.Report, error) {
			if cmd.IsSet("server") || cmd.IsSet("since") {
				return recount(ctx, cmd, progress)
			}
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

func recount(ctx context.Context, cmd *cli.Command, progress report.Progress) (*report.Report, error) {
	since, err := durationOf(cmd, "since")
	if cmd.Args().Present() {
		err = errors.New("name folders to merge, or give --server and --since, not both")
	}
	if err != nil {
		return nil, err
	}
	servers, err := clientOf(ctx, cmd)
	if err != nil {
		return nil, err
	}
	defer servers.Close()
	result, err := drill.Recount(ctx, servers, since)
	if err == nil {
		progress.Finished(&result.Cases[0])
	}
	return result, err
}
