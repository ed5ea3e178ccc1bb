package topology

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/secret"
)

// endpoint is the address of a link or a service.
type endpoint struct{ url, addr string }

var endpointFields = []string{"url", "addr", "host", "port"}

func (e endpoint) field(name string) *conf.Node {
	host, port, _ := net.SplitHostPort(e.addr)
	value := conf.String(map[string]string{"url": e.url, "addr": e.addr, "host": host, "port": port}[name])
	value.Plain = name == "port"
	return value
}

// lookupEnv knows only ${env.NAME} and ${env.NAME:-default}.
func (t *Topology) lookupEnv(name string) (*conf.Node, error) {
	variable, isEnv := strings.CutPrefix(name, "env.")
	if !isEnv {
		return nil, fmt.Errorf("${%s} has no value here; only ${env.NAME} has", name)
	}
	variable, fallback, hasFallback := strings.Cut(variable, ":-")
	switch value, set := t.Env.Get(variable); {
	case hasFallback && value == "":
		return conf.String(fallback), nil
	case !set:
		return nil, fmt.Errorf("the environment variable %s is not set; set it, or give a default with ${env.%[1]s:-default}", variable)
	default:
		return conf.String(value), nil
	}
}

// Vars is the values of ${...} for one user of a copy, such as a case.
type Vars struct {
	Saved map[string]*conf.Node
	// Tokens is each value that ${random} has had.
	Tokens []string

	instance *Instance
	build    string
	random   *rand.Rand
}

// Vars returns variables whose random tokens follow from the seed and purpose alone.
func (c *Instance) Vars(purpose string) *Vars {
	h := fnv.New64a()
	h.Write([]byte(purpose))
	return &Vars{Saved: maps.Clone(c.Saved), instance: c, random: rand.New(rand.NewPCG(c.seed, h.Sum64()))}
}

// Decoder decodes with these variables.
func (v *Vars) Decoder() conf.Decoder { return conf.Decoder{Lookup: v.lookup} }

func (v *Vars) lookup(name string) (*conf.Node, error) {
	owner, field, dotted := strings.Cut(name, ".")
	switch {
	case v.Saved[name] != nil:
		return v.Saved[name], nil
	case v.Saved[owner] != nil && !slices.Contains(v.instance.Names(), owner):
		return partOf(v.Saved[owner], owner, field)
	case owner == "env" && dotted:
		value, err := v.instance.Topology.lookupEnv(name)
		if err == nil {
			variable, _, _ := strings.Cut(field, ":-")
			secret.Learn(variable, value.Text)
		}
		return value, err
	case name == "random":
		// A leading letter and fixed length keep it usable as a name, and never a number.
		v.Tokens = append(v.Tokens, fmt.Sprintf("r%015x", v.random.Uint64()>>4))
		return conf.String(v.Tokens[len(v.Tokens)-1]), nil
	case name == "tmp":
		dir, err := v.instance.tempDir()
		return conf.String(dir), err
	case name == "ca":
		file, err := v.instance.caFile()
		return conf.String(file), err
	case name == "build":
		return v.buildDir()
	case field == "build" && v.instance.builds[owner] != "":
		return conf.String(v.instance.builds[owner]), nil
	case slices.Contains(endpointFields, field) && slices.Contains(v.instance.Names(), owner):
		e, err := v.instance.endpoint(owner)
		if err == nil && e.addr == "" {
			err = fmt.Errorf("link %s is captured, so it has no address: the program calls the real one", owner)
		}
		return e.field(field), err
	}
	return nil, v.unknown(name)
}

// Set gives a name a value, or none if value is nil.
func (v *Vars) Set(name string, value *conf.Node) {
	v.Saved[name] = value
	if value == nil {
		delete(v.Saved, name)
	}
}

// RandomBytes returns n bytes that follow from the seed.
func (v *Vars) RandomBytes(n int) string {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], v.random.Uint64())
	data := make([]byte, n)
	_, _ = rand.NewChaCha8(seed).Read(data)
	return string(data)
}

// StandIn takes the place of a saved value while a file is checked. It reads as text, a number and a status.
func StandIn() *conf.Node {
	return &conf.Node{Kind: conf.Scalar, Text: "200", Plain: true, Items: []*conf.Node{}}
}

// IsStandIn knows a stand-in by its list of items, which no real scalar has.
func IsStandIn(n *conf.Node) bool { return n.Kind == conf.Scalar && n.Items != nil }

// partOf returns a key of a saved map, or a value's sha256 or size.
func partOf(value *conf.Node, name, part string) (*conf.Node, error) {
	switch {
	case value.Get(part) != nil:
		return value.Get(part), nil
	case IsStandIn(value):
		return value, nil
	case part == "sha256":
		return conf.String(fmt.Sprintf("%x", sha256.Sum256([]byte(value.AsText())))), nil
	case part == "size":
		return &conf.Node{Kind: conf.Scalar, Text: strconv.Itoa(len(value.AsText())), Plain: true}, nil
	}
	return nil, conf.Unknown("part of "+name, part, append(value.Keys(), "sha256", "size"))
}

func (v *Vars) buildDir() (*conf.Node, error) {
	if v.build != "" {
		return conf.String(v.build), nil
	}
	switch dirs := slices.Compact(slices.Sorted(maps.Values(v.instance.builds))); len(dirs) {
	case 0:
		return nil, fmt.Errorf("${build} has no value, since nothing is built for this run")
	case 1:
		return conf.String(dirs[0]), nil
	}
	return nil, fmt.Errorf("there are several builds; say which with ${SERVICE.build}")
}

func (v *Vars) unknown(name string) error {
	if variable, _, _ := strings.Cut(name, ":-"); variable == strings.ToUpper(variable) && variable != "" && !strings.Contains(variable, ".") {
		return fmt.Errorf("unknown variable %q; write ${env.%[1]s} to read the environment, or $${%[1]s} for the text itself", name)
	}
	known := append(slices.Collect(maps.Keys(v.Saved)), "tmp", "build", "random", "ca")
	for _, owner := range v.instance.Names() {
		for _, field := range endpointFields {
			known = append(known, owner+"."+field)
		}
	}
	return conf.Unknown("variable", name, known)
}
