package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/faultproxy/faultproxy/internal/apiclient"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/console"
	"github.com/faultproxy/faultproxy/internal/fleet"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

func serverFlag(usage, byDefault string) cli.Flag {
	return &cli.StringSliceFlag{Name: "server", DefaultText: byDefault, Usage: usage + "; give it again for more, or dns+http://NAME:8474 for every address of a name"}
}

func shareFlag() cli.Flag {
	return &cli.StringFlag{Name: "share", Usage: "put faults on only this `SHARE` of the servers, as in 25%"}
}

func serversOf(cmd *cli.Command) (fleet.Options, error) {
	o := fleet.Options{URLs: cmd.StringSlice("server"), Token: os.Getenv("FAULTPROXY_TOKEN"), Say: func(text string) { fmt.Fprintln(os.Stderr, report.Printable(text)) }}
	if !cmd.IsSet("server") {
		o.URLs = strings.Fields(os.Getenv("FAULTPROXY_SERVER")) // read here, since a flag's sources are not applied during completion
	}
	if cmd.IsSet("share") {
		number, isShare := strings.CutSuffix(cmd.String("share"), "%")
		o.Share, _ = strconv.ParseFloat(number, 64)
		if !isShare || !(o.Share > 0 && o.Share <= 100) {
			return o, errors.New("--share is above 0% and up to 100%, with its sign")
		}
	}
	return o, nil
}

func clientOf(ctx context.Context, cmd *cli.Command) (fleet.Servers, error) {
	servers, err := serversOf(cmd)
	if err != nil {
		return nil, err
	}
	return fleet.Connect(ctx, servers)
}

// onServer gives a command the flags and the completion that all of these share.
func onServer(cmd *cli.Command, act func(context.Context, *cli.Command, *console.Console) error) *cli.Command {
	cmd.Flags = append(cmd.Flags,
		serverFlag("the server's `URL`, whose token is in FAULTPROXY_TOKEN", "FAULTPROXY_SERVER, or "+apiclient.DefaultServer),
		&cli.BoolFlag{Name: "json", Usage: "print JSON, one value to a line"})
	cmd.Action = func(ctx context.Context, cmd *cli.Command) error {
		client, err := clientOf(ctx, cmd)
		if err != nil {
			return err
		}
		return act(ctx, cmd, &console.Console{Server: client, Out: os.Stdout, JSON: cmd.Bool("json")})
	}
	cmd.ShellComplete = complete
	return cmd
}

// complete offers flags, then the server's links, and after a link the kinds of fault.
func complete(ctx context.Context, cmd *cli.Command) {
	client, err := clientOf(ctx, cmd)
	switch previous := os.Args[len(os.Args)-2]; {
	case err != nil:
	case previous == "--profile":
		profiles, _ := client.Profiles(ctx)
		for name := range profiles {
			fmt.Println(name)
		}
	case strings.HasPrefix(previous, "-"):
		cli.DefaultCompleteWithFlags(ctx, cmd)
	case cmd.Name == "inject" && cmd.Args().Present():
		fmt.Println(strings.Join(toxics.KindNames(), "\n"))
	default:
		links, _ := client.Links(ctx)
		for _, l := range links {
			fmt.Println(l.Name)
		}
	}
}

func durationOf(cmd *cli.Command, flag string) (time.Duration, error) {
	if cmd.String(flag) == "" {
		return 0, nil
	}
	d, err := conf.ParseDuration(cmd.String(flag))
	if err == nil && d == 0 {
		err = errors.New("it must be longer than 0s")
	}
	if err != nil {
		return 0, fmt.Errorf("--%s: %w", flag, err)
	}
	return d, nil
}

func injectCommand() *cli.Command {
	var kinds strings.Builder
	for _, k := range toxics.Kinds {
		fmt.Fprintf(&kinds, "\n%-28s %s", strings.TrimSuffix(k.Name+"="+k.Example, "=true"), k.Doc)
	}
	faultKeys := []string{"match", "from", "connections", "first", "after", "every", "probability", "ramp", "flap"}
	return onServer(&cli.Command{
		Name:      "inject",
		Usage:     "put a fault on a running server's link",
		ArgsUsage: "LINK KIND[=VALUE]...",
		Description: "With --for it returns at once. Without, it shows the hits, and clears when it exits.\n" +
			"A long form is YAML: 'status={code: 429, headers: {Retry-After: 1}}'.\n" + kinds.String(),
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "profile", Usage: "inject the server's profile with this `NAME`"},
			&cli.StringFlag{Name: "for", Usage: "clear after this `TIME`, such as 5m"},
			shareFlag(),
			&cli.StringFlag{Name: "scope", Usage: "touch only requests whose baggage header has faultproxy=`NAME`"},
			&cli.StringFlag{Name: "match", Usage: "only requests like `'GET /registry/*/peers'`"},
			&cli.StringFlag{Name: "from", Usage: "only this `CLIENT`: an address, a CIDR or a captured program"},
			&cli.StringFlag{Name: "connections", Usage: "only those that are `open` now, or only new ones"},
			&cli.StringFlag{Name: "first", Usage: "only the first `N` matches"},
			&cli.StringFlag{Name: "after", Usage: "let `N` matches pass first"},
			&cli.StringFlag{Name: "every", Usage: "only each `N`th match"},
			&cli.StringFlag{Name: "probability", Usage: "fire with this `CHANCE`, such as 0.1 or 10%"},
			&cli.StringFlag{Name: "ramp", Usage: "grow to full strength over this `TIME`"},
			&cli.StringFlag{Name: "flap", Usage: "be on for this `TIME`, then off for as long, in turn"},
		},
	}, func(ctx context.Context, cmd *cli.Command, c *console.Console) (err error) {
		in := console.Injection{Profiles: cmd.StringSlice("profile"), Scope: cmd.String("scope")}
		common := map[string]string{}
		for _, key := range faultKeys {
			if cmd.IsSet(key) {
				common[key] = cmd.String(key)
			}
		}
		in.For, err = durationOf(cmd, "for")
		if err != nil {
			return err
		}
		if len(in.Profiles) > 0 && !cmd.Args().Present() && len(common) > 0 {
			return errors.New("a profile has its own match and triggers; these flags go with LINK KIND")
		}
		if len(in.Profiles) == 0 || cmd.Args().Present() {
			in.Faults, err = console.ParseFaults(cmd.Args().Slice(), common)
			if err != nil {
				return err
			}
		}
		return c.Inject(ctx, in)
	})
}

func clearCommand() *cli.Command {
	return onServer(&cli.Command{
		Name: "clear", Usage: "end a running server's faults: all of them, a link's, or one by id", ArgsUsage: "[LINK|ID]...",
		Flags: []cli.Flag{&cli.StringFlag{Name: "scope", Usage: "end the scope with this `NAME`"}},
	}, func(ctx context.Context, cmd *cli.Command, c *console.Console) error {
		return c.Clear(ctx, cmd.Args().Slice(), cmd.String("scope"))
	})
}

func statusCommand() *cli.Command {
	return onServer(&cli.Command{Name: "status", Usage: "show a running server's links, and its faults with their hits"},
		func(ctx context.Context, _ *cli.Command, c *console.Console) error { return c.Status(ctx) })
}

func tailCommand() *cli.Command {
	return onServer(&cli.Command{
		Name: "tail", Usage: "follow a running server's journal", ArgsUsage: "[LINK]",
		Flags: []cli.Flag{
			&cli.Uint16Flag{Name: "lines", Aliases: []string{"n"}, Value: 10, Usage: "start with the last `N` entries"},
			&cli.BoolFlag{Name: "no-follow", Usage: "print those and exit"},
			&cli.StringFlag{Name: "match", Usage: "only requests like `'GET /registry/*/peers'`"},
			&cli.StringFlag{Name: "scope", Usage: "only requests whose baggage header has faultproxy=`NAME`"},
		},
	}, func(ctx context.Context, cmd *cli.Command, c *console.Console) (err error) {
		var match *toxics.Match
		if cmd.IsSet("match") {
			match, err = toxics.ParseMatch(cmd.String("match"))
			if err != nil {
				return err
			}
		}
		q := journal.Query{Link: cmd.Args().First(), Scope: cmd.String("scope"), Limit: int(cmd.Uint16("lines"))}
		return c.Tail(ctx, q, match, !cmd.Bool("no-follow"))
	})
}
