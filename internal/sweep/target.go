package sweep

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/replayfile"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// Target is what is swept: a replay's probe, or a command.
type Target struct {
	*replayfile.Replay
	Topology *topology.Topology

	command *conf.Node // the replay that was made for a command; nil for a file
	variant string
}

// FromReplay sweeps the probe of a replay file, on a variant if one is named.
func FromReplay(loader *replayfile.Loader, file, variant string) (*Target, error) {
	r, err := loader.LoadFile(file)
	if err != nil {
		return nil, err
	}
	if r.Probe == nil {
		return nil, r.Pos.Errorf("this replay has no probe to sweep")
	}
	t := &Target{Replay: r, Topology: r.Topology, variant: variant}
	if variant != "" {
		t.Topology, err = r.Topology.Variant(variant)
	}
	return t, err
}

func (t *Target) mostJobs() int {
	if t.command != nil {
		return math.MaxInt
	}
	return t.Topology.Copies()
}

// literal is text that no variable is put into.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// FromCommand sweeps a command. Each of links is NAME=UPSTREAM, and sets that variable to a link.
func FromCommand(loader *replayfile.Loader, links, args []string) (*Target, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	if len(args) == 0 {
		return nil, errors.New("give the command to sweep after --")
	}
	secret.LearnArguments(args)
	var upstreams, env *conf.Node

	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = literal(arg)
	}
	for _, spec := range links {
		name, upstream, _ := strings.Cut(spec, "=")
		if !variableName.MatchString(name) || upstream == "" || upstreams.Get(name) != nil {
			return nil, errors.New("each --link is a different NAME=UPSTREAM, as in PLATFORM_URL=http://127.0.0.1:9090")
		}
		if err := new(hub.Upstream).UnmarshalText([]byte(upstream)); err != nil {
			return nil, fmt.Errorf("--link %s: %w", name, err)
		}
		address := "${" + name + ".addr}"
		if strings.Contains(upstream, "://") {
			address = "${" + name + ".url}"
		}
		upstreams, env = upstreams.With(name, conf.String(literal(upstream))), env.With(name, conf.String(address))
		// No shell runs the command, so an argument that starts with the variable is filled in here.
		reference := regexp.MustCompile(`^\$\$(` + name + `\b|\{` + name + `\})`)
		for i := range words {
			words[i] = reference.ReplaceAllLiteralString(words[i], address)
		}
	}
	var probe, healthy, file *conf.Node
	probe = probe.With("run", conf.Encode(words)).With("dir", conf.String(literal(dir))).With("env", env).With("inherit", conf.String("*"))
	file = file.With("name", conf.String(filepath.Base(args[0]))).With("links", upstreams).With("probe", probe).With("healthy", healthy.With("exit", conf.Encode(0)))
	r, err := loader.Parse(file)
	if err != nil {
		return nil, err
	}
	return &Target{Replay: r, Topology: r.Topology, command: file}, nil
}
