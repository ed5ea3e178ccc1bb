// Package replay reads replays, runs their cases, and judges the evidence.
package replay

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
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

	// Whether a service has been watched for calls after the healthy probe's reply, and whether it made any.
	watched, callsLate atomic.Bool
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

	needsOwnCopy error // why it cannot run on a server
	readsLogs    bool
	countsCalls  bool // by a check, or by a fault's trigger
}

// Hold is an outage whose length a step declares.
type Hold struct {
	For time.Duration
	Pos conf.Pos
}

const healthyName = "healthy"

// RecoverWithin is how soon healthy must hold again.
func (r *Replay) RecoverWithin() time.Duration {
	if r.Recover == nil {
		return 5 * time.Second
	}
	return *r.Recover
}

// RecoveryDeadline is when a probe that takes so long when healthy must have answered, if the time to recover starts now.
// A slow probe is not a slow recovery, but one that waits for the service to recover is.
func (r *Replay) RecoveryDeadline(usual time.Duration) time.Time {
	const noise = 250 * time.Millisecond
	return time.Now().Add(r.RecoverWithin() + usual + usual/4 + noise)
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
	if r.Topology, err = onVariant(top, r.Variant); err != nil {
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
	known := append(slices.Clip(siblings), healthyName)
	for _, other := range c.SameAs {
		if !slices.Contains(known, other) {
			return nil, node.Get("same_as").Pos.Wrap(conf.Unknown("case", other, known))
		}
	}
	var err error
	if c.Topology, err = onVariant(r.Topology, file.Variant); err != nil {
		return nil, err
	}
	return c, c.check()
}

// preview decodes steps as a run would, so that their mistakes show before anything starts.
func preview(site *site, steps []*conf.Node) (decoded []*Step, err error) {
	for _, node := range steps {
		err := site.forEach(node, func(step *Step, _ *conf.Node) error {
			for _, name := range slices.Concat(slices.Collect(maps.Keys(step.Save)), slices.Collect(maps.Keys(step.Set))) {
				site.vars.Set(name, topology.StandIn())
			}
			decoded = append(decoded, step)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return decoded, nil
}

// previewSite checks a topology's setup and profiles, and returns a place to check more steps.
func previewSite(top *topology.Topology, probe *conf.Node) (*site, error) {
	s := &site{copy: top.Preview, vars: top.Preview.Vars("")}
	setup, err := preview(s, top.Setup.Each())
	if err != nil {
		return nil, err
	}
	for _, step := range setup {
		if step.Inject != nil || step.Clear != "" || step.service != "" {
			return nil, step.Pos.Errorf("setup cannot inject or clear faults, or end or start services; that is for cases")
		}
	}
	for _, name := range top.Profiles.Keys() {
		profile := top.Profiles.Get(name)
		if slices.ContainsFunc(profile.Each(), func(n *conf.Node) bool { return n.Kind != conf.Map }) {
			return nil, profile.Pos.Errorf("profile %s must be a list of faults", name)
		}
		if _, _, err := top.Preview.Faults(s.vars.Decoder(), profile); err != nil {
			return nil, err
		}
	}
	s.probe = probe
	return s, nil
}

// CheckTopology validates the parts of a topology that only this package can read.
func CheckTopology(top *topology.Topology) error {
	_, err := previewSite(top, nil)
	for _, name := range top.File.Variants.Keys() {
		if variant, _ := top.Variant(name); err == nil {
			if _, err = previewSite(variant, nil); err != nil {
				return fmt.Errorf("%w (in variant %s)", err, name)
			}
		}
	}
	return err
}

func (r *Replay) checkProbe(top *topology.Topology) error {
	s, err := previewSite(top, r.Probe)
	if err == nil && r.Probe != nil {
		_, err = s.decodeStep(r.healthyStep())
	}
	return err
}

// healthyStep is the probe with healthy as its expect.
func (r *Replay) healthyStep() *conf.Node {
	return (&conf.Node{Kind: conf.Map, Pos: r.Healthy.Pos}).With("probe", conf.String("true")).With("expect", r.Healthy)
}

func (c *Case) check() error {
	s, err := previewSite(c.Topology, c.Replay.Probe)
	if err != nil {
		return err
	}
	steps, err := preview(s, c.Steps)
	if err != nil {
		return err
	}
	for _, step := range steps {
		c.Profiles = append(c.Profiles, step.profiles...)
		c.readsLogs = c.readsLogs || step.Expect.readsLogs()
		c.countsCalls = c.countsCalls || step.Expect.readsCalls() || slices.ContainsFunc(step.faults, toxics.Fault.Counts)
	}
	// Unless the case runs the probe itself, the healthy one's late calls could be all that meets its faults.
	injects, probes := func(s *Step) bool { return s.Inject != nil }, func(s *Step) bool { return s.Probe }
	c.countsCalls = c.countsCalls || slices.ContainsFunc(steps, injects) && !slices.ContainsFunc(steps, probes)
	if c.Replay.Probe != nil {
		healthy, err := s.decodeStep(c.Replay.healthyStep())
		if err != nil {
			return err
		}
		c.needsOwnCopy = healthy.needsOwnCopy()
	}
	for _, step := range steps {
		c.needsOwnCopy = cmp.Or(c.needsOwnCopy, step.needsOwnCopy())
		if step.Hold != nil {
			c.Holds = append(c.Holds, Hold{*step.Hold, step.Pos})
		}
	}
	if !slices.ContainsFunc(steps, func(s *Step) bool { return s.Expect != nil }) {
		return c.Pos.Wrap(errors.New("case " + c.Name + " checks nothing; give it an expect"))
	}
	return nil
}
