package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/scaffold"
	"github.com/faultproxy/faultproxy/internal/service"
)

func initCommand() *cli.Command {
	return &cli.Command{
		Name: "init", Usage: "write a small working topology and replay, or those for a compose stack", ArgsUsage: "[DIR]",
		Description: "It changes no file that exists. With --compose, DIR defaults to faults, beside the compose file.",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "compose", Usage: "put a link on each edge of the stack in this `FILE`; repeat it for overrides", TakesFile: true},
		},
		Action: initProject,
	}
}

func initProject(ctx context.Context, cmd *cli.Command) (err error) {
	if cmd.NArg() > 1 {
		return errors.New("init takes one folder; quote a path that holds spaces")
	}
	var written scaffold.Written
	if cmd.IsSet("compose") {
		service.Snapshot() // an error may quote a variable, so their credentials have to be known
		written, err = scaffold.WriteForCompose(ctx, cmd.StringSlice("compose"), cmd.Args().First())
	} else {
		written, err = scaffold.Write(cmp.Or(cmd.Args().First(), "."))
	}
	if err != nil {
		return err
	}
	for _, edge := range written.Edges {
		fmt.Println(report.Printable(edge))
	}
	fmt.Println("wrote", strings.Join(written.Paths, ", "))
	if cmd.IsSet("compose") {
		fmt.Printf("%s: %s\n", written.Replay, written.Advice)
		fmt.Println("The stack needs the image faultproxy. Build it once, in faultproxy's repository: docker build -t faultproxy .")
	}
	fmt.Println("next:", service.Command{Args: []string{"faultproxy", "run", written.Replay}})
	return nil
}
