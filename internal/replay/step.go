package replay

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Action is something that a user does and gets output from: a probe is one.
type Action struct {
	HTTP    *RequestLine        `key:"http" doc:"A request, such as GET ${edge.url}/peers. It is never retried, and follows no redirect"`
	Headers map[string]string   `key:"headers" doc:"The request's headers"`
	JSON    conf.Value          `key:"json" doc:"The request's body, as JSON"`
	Body    *string             `key:"body" doc:"The request's body, as text"`
	Files   map[string][]Upload `key:"files" doc:"The request's body, as multipart: field name to file"`
	Form    map[string]string   `key:"form" doc:"Form fields; URL-encoded unless there are files"`
	Run     *service.Command    `key:"run" doc:"A command: a list of arguments, or a string to split into words. No shell runs it"`
	Dir     conf.FilePath       `key:"dir" doc:"Where the command runs; the default is this file's folder"`
	topology.Variables
	Timeout time.Duration `key:"timeout" doc:"When to give up; the default is 2m"`
}

// Step is one step of a case or of a topology's setup.
type Step struct {
	Pos conf.Pos
	Action
	Probe  bool             `key:"probe" doc:"Run the replay's probe"`
	Inject *conf.Node       `key:"inject" doc:"A fault, a profile's name, or a list of either"`
	Clear  string           `key:"clear" doc:"true for all of the case's faults, or the name of a link or a profile"`
	Wait   *time.Duration   `key:"wait" doc:"A pause"`
	Set    map[string]Value `key:"set" doc:"Names for values, to use later as ${name}, ${name.sha256} and ${name.size}"`
	Kill   string           `key:"kill" doc:"End this service with SIGKILL"`
	Stop   string           `key:"stop" doc:"End this service with SIGTERM, and after 10s with SIGKILL"`
	Pause  string           `key:"pause" doc:"Freeze this service"`
	Resume string           `key:"resume" doc:"Let a paused service go on"`
	Start  string           `key:"start" doc:"Start a service again, and wait until it is ready"`
	Hold   *time.Duration   `key:"hold" doc:"The outage lasts at least this long: whatever ends it waits"`

	Each       *conf.Node        `key:"each" doc:"Do the step once for each value of a list, as ${item}"`
	Eventually *time.Duration    `key:"eventually" doc:"Try again for this long, until expect holds"`
	Expect     *Checks           `key:"expect" doc:"What must hold after the step"`
	Save       map[string]Source `key:"save" doc:"Names for parts of the output, to use later as ${name}"`

	verb     string
	service  string // that it acts on
	faults   []toxics.Fault
	profiles []string
}

// verbs gives each kind of step the keys that only it takes.
var verbs = map[string][]string{
	"http": {"headers", "json", "body", "files", "form", "timeout"}, "run": {"dir", "env", "inherit", "timeout"}, "probe": {"timeout"},
	"inject": {"hold"}, "clear": nil, "wait": nil, "set": nil,
	"kill": {"hold"}, "stop": {"hold"}, "pause": {"hold"}, "resume": nil, "start": nil,
}

// verbOf finds the one verb of a step, and refuses keys that belong to another.
func verbOf(n *conf.Node) (verb string, err error) {
	var all []string
	for name := range verbs {
		all = append(all, name)
	}
	slices.Sort(all)
	for _, p := range n.Pairs {
		if _, isVerb := verbs[p.Key.Text]; isVerb && verb != "" {
			return "", p.Key.Pos.Errorf("a step does one thing, and this has %s and %s; start a new step with -", verb, p.Key.Text)
		} else if isVerb {
			verb = p.Key.Text
		}
	}
	if verb == "" && n.Get("expect") != nil {
		verb = "expect"
	} else if verb == "" {
		return "", n.Pos.Errorf("this does nothing; it needs one of %s", strings.Join(all, ", "))
	}
	for _, p := range n.Pairs {
		for _, owner := range all {
			if slices.Contains(verbs[owner], p.Key.Text) && !slices.Contains(verbs[verb], p.Key.Text) {
				return "", p.Key.Pos.Errorf("%s goes with %s, not with %s", p.Key.Text, owner, verb)
			}
		}
	}
	return verb, nil
}

func (a *Action) hasOutput() bool { return a.HTTP != nil || a.Run != nil }

func (a *Action) validate() error {
	if form := a.Files != nil || a.Form != nil; a.JSON.Node != nil && (a.Body != nil || form) || a.Body != nil && form {
		return errors.New("a request has one body: json, body, or files and form")
	}
	return toxics.CheckHeaders(a.Headers)
}

func (a *Action) String() string {
	if a.HTTP != nil {
		return a.HTTP.Method + " " + a.HTTP.URL
	}
	return a.Run.String()
}

// site is where steps are decoded and run: a copy of a topology, and the variables there.
type site struct {
	copy  *topology.Instance
	vars  *topology.Vars
	probe *conf.Node
}

func (s *site) decodeProbe() (action Action, err error) {
	if err := s.vars.Decoder().Decode(s.probe, &action); err != nil {
		return action, err
	}
	if !action.hasOutput() {
		return action, s.probe.Pos.Errorf("a probe needs http or run")
	}
	_, err = verbOf(s.probe)
	return action, err
}

// decodeStep puts today's values into a step, and checks it against the topology.
func (s *site) decodeStep(n *conf.Node) (*Step, error) {
	step := new(Step)
	err := s.vars.Decoder().Decode(n, step)
	if err == nil {
		step.verb, err = verbOf(n)
	}
	if err == nil {
		err = s.complete(step)
	}
	if err == nil {
		err = step.validate()
	}
	for name := range step.Save {
		if err == nil && !step.hasOutput() {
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
		err = step.Expect.fit(step, s.copy)
	}
	return step, n.Pos.Wrap(err)
}

// complete fills in what a step only names.
func (s *site) complete(step *Step) (err error) {
	switch step.verb {
	case "probe":
		if s.probe == nil || !step.Probe {
			return errors.New("this runs the replay's probe, so it needs `probe: true` here and a probe at the top of the replay")
		}
		timeout := step.Timeout
		step.Action, err = s.decodeProbe()
		step.Timeout = cmp.Or(timeout, step.Timeout)
	case "inject":
		step.faults, step.profiles, err = s.copy.Faults(s.vars.Decoder(), step.Inject)
	case "kill", "stop", "pause", "resume", "start":
		step.service = cmp.Or(step.Kill, step.Stop, step.Pause, step.Resume, step.Start)
		_, err = s.copy.Service(step.service)
	case "clear":
		known := slices.Concat(s.copy.Names(), s.copy.Topology.Profiles.Keys(), []string{"true", "all"})
		if !slices.Contains(known, step.Clear) {
			return conf.Unknown("link or profile", step.Clear, known)
		}
	}
	return err
}

func (step *Step) String() string {
	switch step.verb {
	case "inject":
		if len(step.profiles) > 0 {
			return "inject " + strings.Join(step.profiles, ", ")
		}
		return "inject " + step.faults[0].Kind.Name + " on " + step.faults[0].Link
	case "clear":
		return strings.TrimSuffix("clear "+step.Clear, " true")
	case "wait":
		return "wait " + conf.FormatDuration(*step.Wait)
	case "set":
		return "set " + strings.Join(slices.Sorted(maps.Keys(step.Set)), ", ")
	}
	if !step.hasOutput() {
		return strings.TrimSpace(step.verb + " " + step.service)
	}
	return step.Action.String()
}

// needsOwnCopy says why the step cannot run on a server's links, if it cannot.
func (step *Step) needsOwnCopy() error {
	if step.service != "" {
		return step.Pos.Errorf("%s cannot be done through --server, which starts and ends no process", step.verb)
	}
	if step.Expect != nil && step.Expect.readsLogs() {
		return step.Expect.at("logs").Errorf("logs cannot be read through --server")
	}
	return nil
}
