package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/faultproxy/faultproxy/internal/api"
	"github.com/faultproxy/faultproxy/internal/execute"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/serve"
)

func execCommand() *cli.Command {
	return &cli.Command{
		Name:      "exec",
		Usage:     "run a command as it is, with faults on the calls that it makes",
		UsageText: "faultproxy exec [options] -- COMMAND...",
		Description: "It lists the calls on standard error, and exits as the command does; or with 2 if that succeeds and a fault never fired.\n" +
			"A fault's link is HOST, HOST:PORT, :PORT, *.DOMAIN, * or a socket's path. faultproxy inject --help lists the kinds.",
		StopOnNthArg: new(1),
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "fault", Usage: "inject this `FAULT`, as in 'api.example.com status=503 first=2', or as YAML"},
			&cli.StringSliceFlag{Name: "profile", Usage: "inject the topology's profile with this `NAME`"},
			&cli.StringFlag{Name: "topology", Usage: "take profiles and captured links from this `FILE`", DefaultText: "with --profile, the nearest faultproxy.yaml", TakesFile: true},
			&cli.StringFlag{Name: "record", Usage: "write its HTTP calls to this HAR `FILE`, with credentials masked", TakesFile: true},
			&cli.StringFlag{Name: "playback", Usage: "answer its calls from this HAR `FILE`, with no network", TakesFile: true},
			&cli.StringFlag{Name: "journal", Usage: "write each call to this `FILE` as a line of JSON", TakesFile: true},
			&cli.StringFlag{Name: "serve", Usage: "offer the API and the page at this `ADDRESS` while it runs"},
			seedFlag(),
		},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			o, err := execOptions(cmd)
			if err != nil {
				return err
			}
			code, err := execute.Run(ctx, o)
			if err != nil {
				return err
			}
			return exitCode(code)
		},
	}
}

func execOptions(cmd *cli.Command) (execute.Options, error) {
	o := execute.Options{
		Args: cmd.Args().Slice(), Profiles: cmd.StringSlice("profile"), Topology: cmd.String("topology"), Seed: seedOf(cmd),
		Record: cmd.String("record"), Playback: cmd.String("playback"), Journal: cmd.String("journal"), Version: version(), Out: os.Stderr,
	}
	if len(o.Args) == 0 {
		return o, errors.New("give the command to run: faultproxy exec -- COMMAND")
	}
	if o.Record != "" && o.Playback != "" {
		return o, errors.New("give --record or --playback, not both")
	}
	for _, text := range cmd.StringSlice("fault") {
		faults, err := execute.ParseFault(text)
		if err != nil {
			return o, fmt.Errorf("--fault: %w", err)
		}
		o.Faults = append(o.Faults, faults...)
	}
	if cmd.IsSet("serve") {
		var address relay.Address
		if err := address.UnmarshalText([]byte(cmd.String("serve"))); err != nil {
			return o, fmt.Errorf("--serve: %w", err)
		}
		host, port, _ := net.SplitHostPort(string(address))
		o.Serve = &serve.Options{Port: port, Options: api.Options{Host: host, Token: os.Getenv("FAULTPROXY_TOKEN"), Log: slog.New(slog.NewTextHandler(os.Stderr, nil))}}
	}
	return o, nil
}

// exitCode is that of a command which faultproxy ran.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit ", int(c)) }
