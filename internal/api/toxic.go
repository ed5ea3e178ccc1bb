package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// toxic is a fault as it was asked for through Toxiproxy's routes.
type toxic struct {
	Attributes *conf.Node `json:"attributes"`
	Name       string     `json:"name"`
	Type       string     `json:"type"`
	Stream     string     `json:"stream"`
	Toxicity   float32    `json:"toxicity"`

	fault *toxics.Fault // nil for noop
	id    string
}

type toxicSpec struct {
	Attributes attributes `json:"attributes"`
	Name       string     `json:"name"`
	Type       string     `json:"type"`
	Stream     *string    `json:"stream"`
	Toxicity   *float32   `json:"toxicity"`

	keys []string // all that were given
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *toxicSpec) UnmarshalJSON(data []byte) error {
	type fields toxicSpec
	s.keys = keysOf(data)
	return json.Unmarshal(data, (*fields)(s))
}

// restore undoes what listing does to a toxic, where that can be done.
func (s *toxicSpec) restore() error {
	given := &conf.Node{Kind: conf.Map, Pairs: s.Attributes.pairs}
	if strings.Contains(given.JSON(), secret.Mask) {
		return fmt.Errorf("toxic %s was listed with %s for a credential; write the value back in", s.Name, secret.Mask)
	}
	// One that acts both ways is listed as downstream.
	if hasOwnStream(s.Type) && given.Get("stream") == nil {
		s.Stream = nil
	}
	return nil
}

func hasOwnStream(kind string) bool {
	return slices.ContainsFunc(settingsOf(kind), func(f conf.Field) bool { return f.Key == "stream" })
}

func keysOf(body []byte) (keys []string) {
	doc, err := conf.ParseDocument(body)
	if err != nil {
		return nil
	}
	for key := range doc.Members {
		keys = append(keys, key)
	}
	return keys
}

// checkPlacement refuses an attribute that stands beside attributes. Toxiproxy ignores it, and the toxic then does nothing.
func checkPlacement(kind string, keys []string) error {
	for _, key := range keys {
		isAttribute := slices.ContainsFunc(slices.Concat(settingsOf(kind), commonAttributes), func(f conf.Field) bool { return strings.EqualFold(f.Key, key) })
		if (isAttribute || strings.EqualFold(key, kind)) && !strings.EqualFold(key, "stream") {
			return refuse(http.StatusBadRequest, `bad request body: %s belongs inside attributes, as in "attributes": {%[1]q: ...}`, key)
		}
	}
	return nil
}

func named(all []*toxic, name string) *toxic {
	if i := slices.IndexFunc(all, func(t *toxic) bool { return t.Name == name }); i >= 0 {
		return all[i]
	}
	return nil
}

func newToxic(link string, spec toxicSpec, existing []*toxic) (*toxic, error) {
	t := &toxic{Type: spec.Type, Stream: *cmp.Or(spec.Stream, new(string(toxics.Downstream))), Toxicity: 1}
	t.Name = cmp.Or(spec.Name, t.Type+"_"+t.Stream)
	_, known := toxics.KindNamed(t.Type)
	switch {
	case new(toxics.Direction).UnmarshalText([]byte(t.Stream)) != nil:
		return nil, errBadStream
	case !known && t.Type != "noop":
		return nil, errBadType
	case named(existing, t.Name) != nil:
		return nil, errToxicExists
	}
	t.Attributes = zeroAttributes(t.Type)
	// A kind that takes both directions by default is narrowed by a stream that was asked for.
	if spec.Stream != nil && hasOwnStream(t.Type) {
		t.Attributes = t.Attributes.With("stream", conf.String(t.Stream))
	}
	return t, t.change(link, spec)
}

// change merges attributes and toxicity into t, and works out its fault anew.
func (t *toxic) change(link string, spec toxicSpec) (err error) {
	t.Toxicity = *cmp.Or(spec.Toxicity, &t.Toxicity)
	if t.Toxicity < 0 || t.Toxicity > 1 {
		return refuse(http.StatusBadRequest, "bad request body: toxicity is from 0 to 1, not %v", t.Toxicity)
	}
	if t.Type == "noop" {
		return nil
	}
	if err := checkPlacement(t.Type, spec.keys); err != nil {
		return err
	}
	t.Attributes, err = mergeAttributes(t.Type, t.Attributes, spec.Attributes.pairs)
	if err == nil {
		t.fault, err = t.toFault(link)
	}
	return badBody(err)
}

func (t *toxic) shown() toxic {
	shown := *t
	shown.Attributes = toxics.MaskSettings(t.Attributes)
	return shown
}

// live returns a link's toxics, forgetting those that were cleared by other means.
func (p *proxies) live(link string) []*toxic {
	all := slices.DeleteFunc(p.toxics[link], func(t *toxic) bool {
		_, gone := p.hub.Fault(t.id)
		return t.fault != nil && gone != nil
	})
	if len(p.toxics[link]) > 0 {
		p.toxics[link] = all
	}
	return all
}

// toxicsOf lists upstream toxics first, as Toxiproxy does.
func (p *proxies) toxicsOf(link string) []toxic {
	all, live := []toxic{}, p.live(link)
	for _, stream := range []toxics.Direction{toxics.Upstream, toxics.Downstream} {
		for _, t := range live {
			if strings.EqualFold(t.Stream, string(stream)) {
				all = append(all, t.shown())
			}
		}
	}
	return all
}

// place injects all of the toxics or none.
func (p *proxies) place(proxy string, added ...*toxic) error {
	return p.install(proxy, p.toxics[proxy], added, func(faults []toxics.Fault) ([]control.FaultStatus, error) {
		return p.hub.Inject("", faults)
	})
}

// install makes kept and added a proxy's toxics, if inject takes the faults of added.
func (p *proxies) install(proxy string, kept, added []*toxic, inject func([]toxics.Fault) ([]control.FaultStatus, error)) error {
	if len(kept)+len(added) > hub.MaxFaults { // the hub does not count a noop
		return refuse(http.StatusTooManyRequests, "the limit of %d toxics on a proxy is reached", hub.MaxFaults)
	}
	acting := slices.DeleteFunc(slices.Clone(added), func(t *toxic) bool { return t.fault == nil })
	faults := make([]toxics.Fault, len(acting))
	for i, t := range acting {
		faults[i] = *t.fault
	}
	statuses, err := inject(faults)
	if err != nil {
		return err
	}
	for i, t := range acting {
		t.id = statuses[i].ID
	}
	p.toxics[proxy] = append(kept, added...)
	return nil
}

func (p *proxies) drop(link string, gone []*toxic) {
	for _, t := range gone {
		_, _ = p.hub.Clear(t.id) // a noop has no fault, and another may have expired
	}
	p.toxics[link] = slices.DeleteFunc(p.toxics[link], func(t *toxic) bool { return slices.Contains(gone, t) })
}

func (p *proxies) createToxic(c toxiproxyCall) (toxic, error) {
	var spec toxicSpec
	if err := decodeLoosely(c.body, &spec); err != nil {
		return toxic{}, err
	}
	t, err := newToxic(c.proxy, spec, p.live(c.proxy))
	if err != nil {
		return toxic{}, err
	}
	return t.shown(), p.place(c.proxy, t)
}

func (p *proxies) showToxic(c toxiproxyCall) (toxic, error) {
	if t := named(p.live(c.proxy), c.toxic); t != nil {
		return t.shown(), nil
	}
	return toxic{}, errNoToxic
}

func (p *proxies) updateToxic(c toxiproxyCall) (toxic, error) {
	t := named(p.live(c.proxy), c.toxic)
	if t == nil {
		return toxic{}, errNoToxic
	}
	var spec struct {
		Attributes attributes `json:"attributes"`
		Toxicity   *float32   `json:"toxicity"`
	}
	changed := *t
	err := decodeLoosely(c.body, &spec)
	if err == nil {
		err = changed.change(c.proxy, toxicSpec{Attributes: spec.Attributes, Toxicity: spec.Toxicity, keys: keysOf(c.body)})
	}
	if err == nil && changed.fault != nil {
		_, err = p.hub.Replace(t.id, *changed.fault)
	}
	if err != nil {
		return toxic{}, err
	}
	*t = changed
	return t.shown(), nil
}

func (p *proxies) removeToxic(link, name string) error {
	t := named(p.live(link), name)
	if t == nil {
		return errNoToxic
	}
	p.drop(link, []*toxic{t})
	return nil
}
