// Command faultproxy breaks a service's dependencies on purpose, and judges
// what the service then tells people.
package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/secret"
)

func main() { os.Exit(run()) }

func run() int {
	ctx := context.Background()
	if len(os.Args) < 2 || os.Args[1] != "exec" { // there, signals are the command's
		ctx = untilSignalled()
	}
	secret.Learn("FAULTPROXY_TOKEN", os.Getenv("FAULTPROXY_TOKEN"))
	secret.LearnArguments(os.Args)
	args := os.Args
	if namedToxiproxy() {
		args = slices.Insert(args, 1, "serve")
	}
	err := rootCommand().Run(ctx, args)
	if verdict, ok := errors.AsType[verdictError](err); ok {
		return report.Verdict(verdict).ExitCode()
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, report.Printable(err.Error()))
		return report.Invalid.ExitCode()
	}
	return 0
}

// namedToxiproxy reports whether the binary has been installed in Toxiproxy's place.
func namedToxiproxy() bool { return strings.HasPrefix(filepath.Base(os.Args[0]), "toxiproxy") }

// untilSignalled ends at the first signal. Supervisors such as timeout send two in a row, so only
// a person's second Ctrl-C, a moment later, ends the process before it has written its report.
func untilSignalled() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		<-signals
		cancel()
		time.Sleep(time.Second)
		signal.Reset(os.Interrupt)
	}()
	return ctx
}

// verdictError carries an exit code whose reasons have been printed already.
type verdictError report.Verdict

func (v verdictError) Error() string { return string(v) }

func rootCommand() *cli.Command {
	root := &cli.Command{
		Name:  "faultproxy",
		Usage: "break a service's dependencies on purpose, and judge what it then tells people",
		Description: "Exit codes: 0 everything held; 1 the system under test failed a check;\n" +
			"2 no judgement was possible.",
		Version:                         version(),
		EnableShellCompletion:           true,
		ConfigureShellCompletionCommand: func(cmd *cli.Command) { cmd.Hidden = false },
		Commands: []*cli.Command{
			runCommand(), sweepCommand(), execCommand(), drillCommand(), serveCommand(), injectCommand(), clearCommand(), statusCommand(), tailCommand(),
			checkCommand(), initCommand(), reportCommand(), schemaCommand(),
		},
		ExitErrHandler: func(context.Context, *cli.Command, error) {},
		Action: func(_ context.Context, cmd *cli.Command) error {
			if cmd.Args().Present() {
				var names []string
				for _, sub := range cmd.VisibleCommands() {
					names = append(names, sub.Name)
				}
				return conf.Unknown("command", cmd.Args().First(), names)
			}
			return errors.Join(cli.ShowRootCommandHelp(cmd), verdictError(report.Invalid))
		},
	}
	for _, cmd := range append(root.Commands, root) {
		cmd.DisableSliceFlagSeparator = true // a name or a URL may hold a comma
		cmd.OnUsageError = func(_ context.Context, cmd *cli.Command, err error, _ bool) error {
			invalidateUnparsed(cmd, err)
			if cmd.Name == "sweep" && strings.Contains(err.Error(), "not defined") {
				err = fmt.Errorf("%w; a command's own flags go after --", err)
			}
			return fmt.Errorf("%w; see %s --help", err, cmd.FullName())
		}
	}
	return root
}

func seedFlag() cli.Flag {
	return &cli.Int64Flag{Name: "seed", Usage: "make the same random choices as the run that printed this `NUMBER`", DefaultText: "random", Sources: cli.EnvVars("FAULTPROXY_SEED"), Config: cli.IntegerConfig{Base: 10}}
}

func seedOf(cmd *cli.Command) uint64 {
	if cmd.IsSet("seed") {
		return uint64(cmd.Int64("seed"))
	}
	return rand.Uint64N(1e9)
}
