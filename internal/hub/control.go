package hub

import (
	"context"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Control returns the hub as a network. No call waits for anything, so none heeds its context.
func (h *Hub) Control() control.Network { return network{h} }

type network struct{ hub *Hub }

func (n network) Links(context.Context) ([]control.Link, error) {
	links := []control.Link{}
	for _, status := range n.hub.Links() {
		links = append(links, status.Link)
	}
	return links, nil
}

func (n network) OpenScope(_ context.Context, spec control.ScopeSpec) (control.ScopeStatus, error) {
	return n.hub.OpenScope(spec)
}

func (n network) Inject(_ context.Context, scope string, faults []toxics.Fault) ([]control.FaultStatus, error) {
	return n.hub.Inject(scope, faults)
}

func (n network) Clear(_ context.Context, id string) (control.FaultStatus, error) {
	return n.hub.Clear(id)
}

func (n network) CloseScope(_ context.Context, name string) (control.ScopeStatus, error) {
	return n.hub.CloseScope(name)
}

func (n network) Now(context.Context) (control.Cursor, error) {
	return control.CursorAt(n.hub.Journal().Mark()), nil
}

func (n network) Read(_ context.Context, q control.Query) (control.Page, error) {
	return control.PageOf(n.hub.Journal().Read(q.OfOneJournal())), nil
}
