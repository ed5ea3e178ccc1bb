package sweep

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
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

// isCommandAlone reports a probe that is a command, with no service beside it: all its state is in files and upstreams.
func (t *Target) isCommandAlone() bool {
	return t.Probe.Get("run") != nil && len(t.Topology.Services.Keys()) == 0 && t.Topology.Compose == nil && !t.Topology.Borrowed()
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

// FromCommand sweeps a command. Each of links is NAME=UPSTREAM, and sets that variable to a link. With none, the command is captured.
func FromCommand(loader *replayfile.Loader, links, args []string, healthyExit int) (*Target, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	if len(args) == 0 {
		return nil, errors.New("give the command to sweep after --")
	}
	secret.LearnArguments(args)
	upstreams, env := &conf.Node{Kind: conf.Map}, &conf.Node{Kind: conf.Map}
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
		address := addressOf(name, upstream)
		upstreams, env = upstreams.With(name, conf.String(literal(upstream))), env.With(name, conf.String(address))
		for i := range words {
			words[i] = fillIn(words[i], name, address, isScript(args, i))
		}
	}
	var probe, healthy, file *conf.Node
	probe = probe.With("run", conf.Encode(words)).With("dir", conf.String(literal(dir))).With("env", env).With("inherit", conf.String("*"))
	file = file.With("name", conf.String(filepath.Base(args[0]))).With("links", upstreams).With("probe", probe).With("healthy", healthy.With("exit", conf.Encode(healthyExit)))
	if len(links) == 0 {
		file = file.With("capture", conf.Encode(true))
	}
	r, err := loader.Parse(file)
	if err != nil {
		return nil, err
	}
	return &Target{Replay: r, Topology: r.Topology, command: file}, nil
}

// addressOf is what a link's variable holds: its upstream, in the form in which that was given.
func addressOf(name, upstream string) string {
	scheme, rest, isURL := strings.Cut(upstream, "://")
	// No client knows the scheme h2c. Those of gRPC take host:port, and any other http://.
	if _, path, _ := strings.Cut(rest, "/"); scheme == "h2c" && path != "" {
		return "http://${" + name + ".addr}/" + literal(path)
	}
	if !isURL || scheme == "h2c" {
		return "${" + name + ".addr}"
	}
	return "${" + name + ".url}"
}

// fillIn turns $NAME and ${NAME.port} and their like in a literal word into references to the link.
// A shell reads the variable itself, with its own quoting, so in a script only the dotted forms are ours.
func fillIn(word, name, address string, isScript bool) string {
	word = regexp.MustCompile(`\$(\$\{`+name+`\.(url|addr|host|port)\})`).ReplaceAllString(word, "$1")
	if isScript {
		return word
	}
	return regexp.MustCompile(`\$\$(`+name+`\b|\{`+name+`\})`).ReplaceAllLiteralString(word, address)
}

var (
	shell      = regexp.MustCompile(`^(a|ba|da|k|z|fi)?sh$`)
	scriptFlag = regexp.MustCompile(`^-[a-z]*c[a-z]*$`)
)

func isScript(args []string, i int) bool {
	return i > 1 && scriptFlag.MatchString(args[i-1]) && slices.ContainsFunc(args[:i-1], func(arg string) bool { return shell.MatchString(filepath.Base(arg)) })
}
