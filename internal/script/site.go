package script

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/faultproxy/faultproxy/internal/checks"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/topology"
)

// Site is where steps are decoded and run: an instance of a topology, and the variables there.
type Site struct {
	Instance *topology.Instance
	Vars     *topology.Vars
	probe    *conf.Node
}

// NewSite takes the replay's probe, which may be nil. purpose seeds ${random}.
func NewSite(instance *topology.Instance, purpose string, probe *conf.Node) *Site {
	return &Site{instance, instance.Vars(purpose), probe}
}

// Checks decodes healthy, or a case's expect.
func (s *Site) Checks(node *conf.Node) (*checks.Checks, error) {
	decoded := new(checks.Checks)
	return decoded, s.Vars.Decoder().Decode(node, decoded)
}

// Probe returns the probe with fresh values put in.
func (s *Site) Probe() (action probe.Action, err error) {
	if err := s.Vars.Decoder().Decode(s.probe, &action); err != nil {
		return action, err
	}
	if !action.HasOutput() {
		return action, s.probe.Pos.Errorf("a probe needs http or run")
	}
	_, err = verbOf(s.probe)
	return action, err
}

// decodeStep puts today's values into a step, and checks it against the topology.
func (s *Site) decodeStep(n *conf.Node) (*Step, error) {
	step := new(Step)
	err := s.Vars.Decoder().Decode(n, step)
	if err == nil {
		step.verb, err = verbOf(n)
	}
	if err == nil {
		err = s.complete(step)
	}
	if err == nil {
		err = step.Check()
	}
	for name := range step.Save {
		if err == nil && !step.HasOutput() {
			err = fmt.Errorf("%s has no output to save from", step.verb)
		}
		err = cmp.Or(err, topology.CheckName(name))
	}
	for name := range step.Set {
		err = cmp.Or(err, topology.CheckName(name))
	}
	if err == nil && step.Eventually != nil && step.Expect == nil {
		err = errors.New("eventually needs an expect to wait for")
	}
	if err == nil && step.Expect != nil {
		err = step.Expect.Fit(step.verb, &step.Action, s.Instance)
	}
	return step, n.Pos.Wrap(err)
}

// complete fills in what a step only names.
func (s *Site) complete(step *Step) (err error) {
	switch step.verb {
	case "probe":
		if s.probe == nil || !step.Probe {
			return errors.New("this runs the replay's probe, so it needs `probe: true` here and a probe at the top of the replay")
		}
		timeout := step.Timeout
		step.Action, err = s.Probe()
		step.Timeout = cmp.Or(timeout, step.Timeout)
	case "inject":
		step.faults, step.profiles, err = s.Instance.Faults(s.Vars.Decoder(), step.Inject)
	case "kill", "stop", "pause", "resume", "start":
		step.service = cmp.Or(step.Kill, step.Stop, step.Pause, step.Resume, step.Start)
		_, err = s.Instance.Service(step.service)
	case "clear":
		known := slices.Concat(s.Instance.Names(), s.Instance.Topology.Profiles.Keys(), []string{"true", "all"})
		if _, err := s.Instance.Protocol(step.Clear); err != nil && !slices.Contains(known, step.Clear) {
			return conf.Unknown("link or profile", step.Clear, known)
		}
	}
	return err
}

// Preview decodes steps as a run would, so that their mistakes show before anything starts.
func (s *Site) Preview(steps []*conf.Node) (decoded []*Step, err error) {
	for _, node := range steps {
		err := s.forEach(node, func(step *Step, _ *conf.Node) error {
			for _, name := range slices.Concat(slices.Collect(maps.Keys(step.Save)), slices.Collect(maps.Keys(step.Set))) {
				s.Vars.Set(name, topology.StandIn())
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

// PreviewSite checks a topology's setup and profiles, and returns a place to check more steps.
func PreviewSite(top *topology.Topology, probe *conf.Node) (*Site, error) {
	s := NewSite(top.Preview, "", nil)
	setup, err := s.Preview(top.Setup.Each())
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
		if _, _, err := top.Preview.Faults(s.Vars.Decoder(), profile); err != nil {
			return nil, err
		}
	}
	s.probe = probe
	return s, nil
}

// CheckTopology validates the parts of a topology that only this package can read.
func CheckTopology(top *topology.Topology) error {
	_, err := PreviewSite(top, nil)
	for _, name := range top.File.Variants.Keys() {
		if variant, _ := top.Variant(name); err == nil {
			_, err = PreviewSite(variant, nil)
			if err != nil {
				return fmt.Errorf("%w (in variant %s)", err, name)
			}
		}
	}
	return err
}
