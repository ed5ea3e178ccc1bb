package experiment

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/evidence"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Injection is the faults of one case, in a scope of their own.
type Injection struct {
	// Borrowed names an open scope to use in place of a new one.
	Borrowed string

	network control.Network
	scope   string
	faults  []*injected
}

type injected struct {
	toxics.Fault
	id       string
	profiles []string // of the step that injected it
	from, to time.Time
	hits     uint64
	mayBeMet bool
}

// NewInjection returns an injection with no faults yet.
func NewInjection(network control.Network) *Injection { return &Injection{network: network} }

// Add injects faults, which came from these profiles.
func (in *Injection) Add(ctx context.Context, faults []toxics.Fault, profiles ...string) error {
	if in.scope == "" && in.Borrowed == "" {
		scope, err := in.network.OpenScope(ctx, control.ScopeSpec{})
		if err != nil {
			return err
		}
		in.scope = scope.Name
	}
	added, err := in.network.Inject(ctx, cmp.Or(in.Borrowed, in.scope), faults)
	for i, status := range added {
		in.faults = append(in.faults, &injected{Fault: faults[i], id: status.ID, profiles: profiles, from: time.Now()})
	}
	return err
}

func (in *Injection) active() bool {
	return slices.ContainsFunc(in.faults, func(f *injected) bool { return f.to.IsZero() })
}

// clear ends the faults of one link or profile, or all of them.
func (in *Injection) clear(ctx context.Context, name string) error {
	cleared := false
	for _, f := range in.faults {
		if f.to.IsZero() && (name == "true" || name == "all" || name == f.Link || slices.Contains(f.profiles, name)) {
			status, err := in.network.Clear(ctx, f.id)
			if err != nil {
				return err
			}
			f.hits, f.mayBeMet, f.to, cleared = status.Hits, status.MayBeMet, time.Now(), true
		}
	}
	if !cleared && name != "true" && name != "all" {
		return errors.New("there is no fault of " + name + " to clear")
	}
	return nil
}

// Close ends every fault. More may be added afterwards.
func (in *Injection) Close(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx) // an interrupted run leaves no fault behind
	if in.scope == "" {
		return in.clear(ctx, "all")
	}
	scope, err := in.network.CloseScope(ctx, in.scope)
	in.scope = ""
	for _, f := range in.faults {
		i := slices.IndexFunc(scope.Faults, func(s control.FaultStatus) bool { return s.ID == f.id })
		switch {
		case !f.to.IsZero():
			continue
		case i >= 0:
			f.hits, f.mayBeMet = scope.Faults[i].Hits, scope.Faults[i].MayBeMet
		case err == nil:
			err = errors.New("someone else cleared " + f.String() + " while the case ran")
		}
		f.to = time.Now()
	}
	return err
}

// Refusing names the links that were down at some time, whose refused calls nobody saw.
func (in *Injection) Refusing() (links []string) {
	for _, f := range in.faults {
		if f.Kind.Level == toxics.Listener {
			links = append(links, f.Link)
		}
	}
	return links
}

// RefusingNow names those that are down at present.
func (in *Injection) RefusingNow() (links []string) {
	for _, f := range in.faults {
		if f.Kind.Level == toxics.Listener && f.to.IsZero() {
			links = append(links, f.Link)
		}
	}
	return links
}

// Report says of each fault whether it fired. felt is whether the user saw trouble meanwhile,
// which is the evidence for an outage of a link that a client may have met uncounted.
func (in *Injection) Report(felt bool) []report.Fault {
	faults := make([]report.Fault, len(in.faults))
	for i, f := range in.faults {
		fired := f.hits > 0 || f.mayBeMet && felt
		faults[i] = report.Fault{Fault: f.String(), Hits: f.hits, Fired: fired, From: f.from, To: f.to}
	}
	return faults
}

// UnfiredKinds lists the kinds of which no fault fired. A request is journaled with the connection faults that it is under, before they have done anything.
func (in *Injection) UnfiredKinds(felt bool) (kinds []string) {
	fired := map[string]bool{}
	for i, outcome := range in.Report(felt) {
		fired[in.faults[i].Kind.Name] = fired[in.faults[i].Kind.Name] || outcome.Fired
	}
	maps.DeleteFunc(fired, func(_ string, did bool) bool { return did })
	return slices.Collect(maps.Keys(fired))
}

// Judge makes a case invalid if a fault did not do what the case relied on.
func (in *Injection) Judge(unparsed []string, felt bool) (problems []report.Problem) {
	for i, outcome := range in.Report(felt) {
		switch f := in.faults[i]; {
		case f.Kind.Level.OnRequests() && f.Link != "*" && (&evidence.Wire{}).Names(unparsed, f.Link):
			problems = append(problems, report.InvalidAt(f.Pos, "%s could not see every request: %s", f.Kind.Name, (&evidence.Wire{Unparsed: unparsed}).Blind(f.Link)))
		case outcome.Fired || f.Optional:
		case f.Kind.Level == toxics.Lookup:
			problems = append(problems, report.InvalidAt(f.Pos, "%s never fired: no name server was asked for that name. One in /etc/hosts needs down or unreachable", f))
		case f.Kind.Level == toxics.Listener:
			problems = append(problems, report.InvalidAt(f.Pos, "%s never fired: nothing shows that anything called link %s meanwhile", f, f.Link))
		default:
			problems = append(problems, report.InvalidAt(f.Pos, "%s never fired, so nothing was tested; compare it with the requests that crossed the links", f))
		}
	}
	return problems
}
