package main

import (
	"context"
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/faultproxy/faultproxy/internal/api"
	"github.com/faultproxy/faultproxy/internal/serve"
)

func serveCommand() *cli.Command {
	return &cli.Command{
		Name:  "serve",
		Usage: "keep links up behind an HTTP API; a drop-in for toxiproxy-server",
		Description: "FAULTPROXY_TOKEN sets a token that every call must carry. LOG_LEVEL sets how much is logged.\n" +
			"Flags may be typed with one dash or two.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "host", Value: "127.0.0.1", Usage: "the API's `HOST`; beyond loopback it needs a token or --no-auth"},
			&cli.StringFlag{Name: "port", Value: "8474", Usage: "the API's `PORT`; 0 picks a free one"},
			&cli.StringFlag{Name: "config", Usage: "a faultproxy.yaml to boot, or Toxiproxy's JSON `FILE`", TakesFile: true},
			&cli.StringFlag{Name: "variant", Usage: "boot the variant with this `NAME`", Sources: cli.EnvVars("FAULTPROXY_VARIANT")},
			&cli.BoolFlag{Name: "links-only", Usage: "inside a compose stack: open its topology's links, and start nothing"},
			&cli.StringFlag{Name: "forward", Usage: "also be a forward proxy at this `ADDRESS`, with a link for each host that is called through it"},
			seedFlag(),
			&cli.BoolFlag{Name: "no-auth", Usage: "listen beyond loopback with no token", Sources: cli.EnvVars("FAULTPROXY_NO_AUTH")},
			&cli.StringSliceFlag{Name: "allow-host", Usage: "with no token, also answer to this DNS `NAME`"},
			&cli.BoolFlag{Name: "proxy-metrics", Usage: "add Toxiproxy's byte counters to /metrics"},
			&cli.BoolFlag{Name: "runtime-metrics", Usage: "add Go's and the process's metrics to /metrics"},
			&cli.BoolFlag{Name: "version", Usage: "print the version", Local: true},
		},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			if cmd.Bool("version") {
				fmt.Printf("faultproxy version %s (Toxiproxy API %s)\n", version(), api.ToxiproxyVersion)
				return nil
			}
			if cmd.Args().Present() {
				return fmt.Errorf("serve takes no arguments; did you mean --config %s?", cmd.Args().First())
			}
			log, err := serve.NewLog(os.Stderr, os.Getenv("LOG_LEVEL"))
			if err != nil {
				return err
			}
			return serve.Run(ctx, serve.Options{
				Options: api.Options{
					Log: log, Host: cmd.String("host"), Token: os.Getenv("FAULTPROXY_TOKEN"), AllowedHosts: cmd.StringSlice("allow-host"),
					ProxyMetrics: cmd.Bool("proxy-metrics"), RuntimeMetrics: cmd.Bool("runtime-metrics"),
				},
				Port: cmd.String("port"), Config: cmd.String("config"), Variant: cmd.String("variant"),
				Seed: seedOf(cmd), NoAuth: cmd.Bool("no-auth"), LinksOnly: cmd.Bool("links-only"), Forward: cmd.String("forward"), Out: os.Stdout,
				AsToxiproxy: namedToxiproxy(),
			})
		},
	}
}
