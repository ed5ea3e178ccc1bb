package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/faultproxy/faultproxy/internal/lint"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/schema"
	"github.com/faultproxy/faultproxy/internal/topology"
)

func checkCommand() *cli.Command {
	return &cli.Command{
		Name:        "check",
		Usage:       "validate replays and topologies, and lint compose files, without starting anything",
		Description: "Exits 1 for a port published beyond loopback or for drift from production's variables, and 2 for a bad file.",
		ArgsUsage:   "[PATH...]",
		Flags: []cli.Flag{
			topologyFlag(),
			&cli.StringFlag{Name: "env-file", Usage: "compare the variable names of --service with those in this dotenv `FILE`", TakesFile: true},
			&cli.StringFlag{Name: "service", Usage: "the service with this `NAME`"},
			&cli.StringSliceFlag{Name: "deliberate", Usage: "a `VARIABLE` that only one side has, on purpose"},
		},
		Action: check,
	}
}

func check(ctx context.Context, cmd *cli.Command) error {
	compares := cmd.IsSet("env-file") || cmd.IsSet("service") || cmd.IsSet("deliberate")
	if compares && (cmd.String("env-file") == "" || cmd.String("service") == "") {
		return errors.New("a comparison needs both --env-file FILE and --service NAME")
	}
	loader, err := loaderOf(ctx, cmd)
	if err != nil {
		return err
	}
	linter := lint.Linter{Loader: loader, Service: cmd.String("service"), Production: topology.Production{EnvFile: cmd.String("env-file"), Deliberate: map[string]string{}}}
	for _, name := range cmd.StringSlice("deliberate") {
		linter.Production.Deliberate[name] = ""
	}
	paths := cmd.Args().Slice()
	if len(paths) == 0 {
		paths = []string{"."}
	}
	err = linter.Check(paths)
	for _, line := range linter.Checked {
		fmt.Println("ok  ", report.Printable(line))
	}
	for _, finding := range linter.Findings {
		fmt.Println("FAIL", report.Printable(finding.Error()))
	}
	if err == nil && len(linter.Findings) > 0 {
		return verdictError(report.Fail)
	}
	return err
}

func schemaCommand() *cli.Command {
	return &cli.Command{
		Name: "schema", Usage: "print the JSON Schema of replays and topologies, for editors",
		Action: func(context.Context, *cli.Command) error {
			text, err := schema.JSON()
			if err == nil {
				_, err = os.Stdout.Write(text)
			}
			return err
		},
	}
}
