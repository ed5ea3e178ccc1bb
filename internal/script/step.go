package script

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/checks"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Step is one step of a case or of a topology's setup.
type Step struct {
	Pos conf.Pos
	probe.Action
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

	Each       *conf.Node               `key:"each" doc:"Do the step once for each value of a list, as ${item}"`
	Eventually *time.Duration           `key:"eventually" doc:"Try again for this long, until expect holds"`
	Expect     *checks.Checks           `key:"expect" doc:"What must hold after the step"`
	Save       map[string]checks.Source `key:"save" doc:"Names for parts of the output, to use later as ${name}"`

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
	if !step.HasOutput() {
		return strings.TrimSpace(step.verb + " " + step.service)
	}
	return step.Action.String()
}

// NeedsOwnInstance says why the step cannot run on a server's links, if it cannot.
func (step *Step) NeedsOwnInstance() error {
	if step.service != "" {
		return step.Pos.Errorf("%s cannot be done through --server, which starts and ends no process", step.verb)
	}
	return step.Expect.NeedsOwnInstance()
}

// Faults is what an inject step injects.
func (step *Step) Faults() []toxics.Fault { return step.faults }

// Profiles names the profiles that those came from.
func (step *Step) Profiles() []string { return step.profiles }
