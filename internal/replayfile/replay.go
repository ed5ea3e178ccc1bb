// Package replayfile reads replay files into cases.
package replayfile

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/script"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// File is the keys of a replay, apart from those of a topology that it may carry.
type File struct {
	Name     string         `key:"name" doc:"The default is the file's name"`
	Guards   string         `key:"guards" doc:"The bug that this replay guards against"`
	BasedOn  conf.FilePath  `key:"based_on" doc:"A replay whose topology, probe and healthy this one uses"`
	FailsOn  *conf.Node     `key:"fails_on" doc:"The variants on which it must fail, for --prove"`
	Variant  *conf.Node     `key:"variant" doc:"The variant to run on"`
	Probe    *conf.Node     `key:"probe" doc:"What a user does: an http or run step"`
	Healthy  *conf.Node     `key:"healthy" doc:"What the probe shows when nothing is wrong"`
	Watch    *conf.Node     `key:"watch" doc:"What must notice a drill's faults, such as an alert, by name"`
	Recover  *time.Duration `key:"recover" doc:"How soon after a case healthy must hold again; the default is 5s"`
	Distinct bool           `key:"distinct" doc:"No two cases, and no case and the healthy probe, may look the same"`
	Suite    []string       `key:"suite" doc:"Run only when one of these suites is named; default is the suite that runs otherwise"`
	Alone    bool           `key:"alone" doc:"Run on a fresh copy of the topology, with nothing beside it"`
	Cases    *conf.Node     `key:"cases" doc:"The cases, by name"`
	Steps    *conf.Node     `key:"steps" doc:"In place of cases: the steps of the only case"`
}

// CaseFile is the keys of a case.
type CaseFile struct {
	Fault   *conf.Node `key:"fault" doc:"A fault, a profile's name, or a list of either"`
	Expect  *conf.Node `key:"expect" doc:"What the probe must show under the fault"`
	Steps   *conf.Node `key:"steps" doc:"The long form, in place of fault and expect"`
	Variant *conf.Node `key:"variant" doc:"The variant to run on"`
	Suite   []string   `key:"suite" doc:"In place of the replay's suites"`
	SameAs  []string   `key:"same_as" doc:"Cases, or healthy, that this one may look like"`
}

// Replay is a valid replay.
type Replay struct {
	File
	Pos      conf.Pos
	Topology *topology.Topology
	Cases    []*Case
	FailsOn  []string
}

// Case is a valid case.
type Case struct {
	Replay   *Replay
	Name     string
	Pos      conf.Pos
	Topology *topology.Topology
	Steps    []*conf.Node
	SameAs   []string
	Suites   []string
	Profiles []string // that its steps inject
	Holds    []Hold

	NeedsOwnInstance error // why it cannot run on a server
	Checks           bool  // or else only its replay's watches do
	ReadsLogs        bool
	HeedsLateCalls   bool // a call that the healthy probe makes late could change its verdict
}

// Hold is an outage whose length a step declares.
type Hold struct {
	For time.Duration
	Pos conf.Pos
}

// HealthyName stands for the healthy probe among the names of cases.
const HealthyName = "healthy"

// RecoverWithin is how soon healthy must hold again.
func (r *Replay) RecoverWithin() time.Duration {
	if r.Recover == nil {
		return 5 * time.Second
	}
	return *r.Recover
}

func parse(node *conf.Node, top *topology.Topology) (*Replay, error) {
	r := &Replay{Pos: node.Pos, Topology: top}
	if err := (conf.Decoder{}).Decode(node, &r.File); err != nil {
		return nil, err
	}
	r.Name = cmp.Or(r.Name, strings.TrimSuffix(filepath.Base(node.Pos.File), filepath.Ext(node.Pos.File)))
	cases := r.File.Cases
	switch {
	case r.Probe != nil && r.Healthy == nil:
		return nil, r.Probe.Pos.Errorf("a probe needs healthy: what it shows when nothing is wrong")
	case r.Probe == nil && r.Healthy != nil:
		return nil, r.Healthy.Pos.Errorf("healthy needs a probe to check")
	case cases != nil && r.Steps != nil:
		return nil, r.Steps.Pos.Errorf("a replay has cases or steps, not both")
	case r.Steps != nil:
		cases = cases.With(r.Name, cases.With("steps", r.Steps))
	case cases != nil && (cases.Kind != conf.Map || len(cases.Pairs) == 0):
		return nil, cases.Pos.Errorf("cases is a map from name to case, with at least one")
	}
	var err error
	r.Topology, err = onVariant(top, r.Variant)
	if err != nil {
		return nil, err
	}
	if err := r.checkProbe(r.Topology); err != nil {
		return nil, err
	}
	for i := range cases.Keys() {
		c, err := r.parseCase(cases.Pairs[i].Key, cases.Pairs[i].Value, cases.Keys())
		if err != nil {
			return nil, err
		}
		r.Cases = append(r.Cases, c)
	}
	for _, variant := range r.File.FailsOn.Each() {
		if _, err := onVariant(r.Topology, variant); err != nil {
			return nil, err
		}
		r.FailsOn = append(r.FailsOn, variant.Text)
	}
	return r, nil
}

func onVariant(top *topology.Topology, name *conf.Node) (*topology.Topology, error) {
	if name == nil {
		return top, nil
	}
	text, err := conf.Decoder{}.Text(name)
	if err != nil {
		return nil, err
	}
	variant, err := top.Variant(text)
	return variant, name.Pos.Wrap(err)
}

func (r *Replay) parseCase(name, node *conf.Node, siblings []string) (*Case, error) {
	var file CaseFile
	if node.Kind == conf.Null {
		return nil, name.Pos.Errorf("case %s checks nothing; give it a fault and an expect", name.Text)
	}
	if err := (conf.Decoder{}).Decode(node, &file); err != nil {
		return nil, err
	}
	c := &Case{Replay: r, Name: name.Text, Pos: name.Pos, Steps: file.Steps.Each(), SameAs: file.SameAs}
	for _, suites := range [][]string{{defaultSuite}, r.Suite, file.Suite} {
		if len(suites) > 0 {
			c.Suites = suites
		}
	}
	if slices.ContainsFunc(c.Suites, func(suite string) bool { return strings.EqualFold(suite, defaultSuite) }) {
		c.Suites = append(slices.Clip(c.Suites), defaultSuite)
	}
	if file.Steps != nil && (file.Fault != nil || file.Expect != nil) {
		return nil, name.Pos.Errorf("a case has steps, or fault and expect; inside steps, a fault is `inject`")
	}
	var empty *conf.Node
	if file.Fault != nil {
		c.Steps = append(c.Steps, empty.With("inject", file.Fault))
	}
	if file.Expect != nil {
		c.Steps = append(c.Steps, empty.With("expect", file.Expect).With("probe", &conf.Node{Kind: conf.Scalar, Text: "true", Pos: file.Expect.Pos}))
	}
	known := append(slices.Clip(siblings), HealthyName)
	for _, other := range c.SameAs {
		if !slices.Contains(known, other) {
			return nil, node.Get("same_as").Pos.Wrap(conf.Unknown("case", other, known))
		}
	}
	var err error
	c.Topology, err = onVariant(r.Topology, file.Variant)
	if err != nil {
		return nil, err
	}
	return c, c.check()
}

func (r *Replay) checkProbe(top *topology.Topology) error {
	s, err := script.PreviewSite(top, r.Probe)
	if err == nil && r.Probe != nil {
		_, err = s.Preview([]*conf.Node{r.HealthyStep()})
	}
	if r.Watch != nil && len(r.Watch.Pairs) == 0 {
		return r.Watch.Pos.Errorf("watch is a map from name to watch, with at least one")
	}
	for _, name := range r.Watch.Keys() {
		if err == nil {
			_, err = s.Watch(r.Watch.Get(name))
		}
	}
	return err
}

// HealthyStep is the probe with healthy as its expect.
func (r *Replay) HealthyStep() *conf.Node {
	return (&conf.Node{Kind: conf.Map, Pos: r.Healthy.Pos}).With("probe", conf.String("true")).With("expect", r.Healthy)
}

func (c *Case) check() error {
	s, err := script.PreviewSite(c.Topology, c.Replay.Probe)
	if err != nil {
		return err
	}
	steps, err := s.Preview(c.Steps)
	if err != nil {
		return err
	}
	for _, step := range steps {
		c.Profiles = append(c.Profiles, step.Profiles()...)
		c.ReadsLogs = c.ReadsLogs || step.Expect.ReadsLogs()
		c.HeedsLateCalls = c.HeedsLateCalls || step.Expect.ReadsCalls() || slices.ContainsFunc(step.Faults(), toxics.Fault.Counts)
	}
	// Unless the case runs the probe itself, the healthy one's late calls could be all that meets its faults.
	injects, probes := func(s *script.Step) bool { return s.Inject != nil }, func(s *script.Step) bool { return s.Probe }
	c.HeedsLateCalls = c.HeedsLateCalls || slices.ContainsFunc(steps, injects) && !slices.ContainsFunc(steps, probes)
	if c.Replay.Probe != nil {
		healthy, err := s.Preview([]*conf.Node{c.Replay.HealthyStep()})
		if err != nil {
			return err
		}
		c.NeedsOwnInstance = healthy[0].NeedsOwnInstance()
	}
	for _, step := range steps {
		c.NeedsOwnInstance = cmp.Or(c.NeedsOwnInstance, step.NeedsOwnInstance())
		if step.Hold != nil {
			c.Holds = append(c.Holds, Hold{*step.Hold, step.Pos})
		}
	}
	c.Checks = slices.ContainsFunc(steps, func(s *script.Step) bool { return s.Expect != nil })
	if !c.Checks && c.Replay.Watch == nil {
		return c.Pos.Wrap(errors.New("case " + c.Name + " checks nothing; give it an expect"))
	}
	return nil
}

// Result starts the case's result, with the command that reruns it.
func (c *Case) Result(command string, seed uint64, flags []string) report.Case {
	rerun := append([]string{"faultproxy", command, c.Pos.File, "--case", c.Name, "--seed", fmt.Sprint(seed)}, flags...)
	return report.Case{
		Replay: report.Printable(c.Replay.Name), Case: report.Printable(c.Name), Guards: report.Printable(c.Replay.Guards),
		Variant: c.Topology.VariantName(), Verdict: report.Pass, File: c.Pos.File, Line: c.Pos.Line,
		Rerun: report.Printable(service.Command{Args: rerun}.String()),
	}
}
