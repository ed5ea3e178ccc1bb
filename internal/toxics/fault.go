package toxics

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/hosts"
	"github.com/faultproxy/faultproxy/internal/secret"
)

// Fault is one thing going wrong on a link.
type Fault struct {
	Pos         conf.Pos
	Link        string `key:"link,required" doc:"The link to break; under capture, also a destination such as api.example.com or :5432"`
	From        string `key:"from" doc:"Only this client: its address or CIDR, or a captured service or program"`
	Connections Age    `key:"connections" doc:"open or new: only the connections that were, or were not, open when the fault began"`
	Match       *Match `key:"match" doc:"Only requests like this one, as in GET /registry/*/peers"`
	Trigger
	Optional bool `key:"optional" doc:"The case stays valid if this fault never fires"`

	Kind   Kind
	Effect Effect
}

// New returns a fault of the kind that e belongs to.
func New(link string, e Effect) Fault {
	i := slices.IndexFunc(Kinds, func(k Kind) bool { return reflect.TypeOf(k.New()) == reflect.TypeOf(e) })
	return Fault{Link: link, Kind: Kinds[i], Effect: e}
}

// DecodeNode implements conf.Decodable.
func (f *Fault) DecodeNode(d conf.Decoder, n *conf.Node) error {
	if n.Kind != conf.Map {
		return fmt.Errorf("want a fault such as {link: api, status: 503}, not %s", n.Kind)
	}
	common, kinds := n.Split(conf.KeysOf[Fault]()...)
	for _, p := range kinds.Pairs {
		kind, known := KindNamed(p.Key.Text)
		switch {
		case !known:
			return p.Key.Pos.Wrap(conf.Unknown("fault", p.Key.Text, append(KindNames(), conf.KeysOf[Fault]()...)))
		case f.Effect != nil:
			return p.Key.Pos.Errorf("a fault has one kind, and this has %s and %s; write a list of two faults", f.Kind.Name, kind.Name)
		case p.Value.Kind == conf.Null && p.Value.Text == "":
			return p.Key.Pos.Errorf("%s has no value; write %[1]s: %s", kind.Name, kind.Example)
		}
		f.Kind, f.Effect = kind, kind.New()
		if err := d.Decode(p.Value, f.Effect); err != nil {
			return err
		}
	}
	if f.Effect == nil {
		return fmt.Errorf("this fault has no kind; add one of %s", strings.Join(KindNames(), ", "))
	}
	return d.DecodeFields(common, f)
}

// Validate checks the fault apart from its link.
func (f *Fault) Validate() error {
	switch {
	case f.Match != nil && !f.Kind.Level.OnRequests():
		return fmt.Errorf("%s acts on whole connections and takes no match; to slow or break some requests use delay, hang or reset", f.Kind.Name)
	case f.Ramp != 0 && f.Kind.Level != Connection && !f.Kind.Level.OnRequests():
		return fmt.Errorf("%s is either on or off, so it takes no ramp; flap turns it on and off", f.Kind.Name)
	case f.Kind.Level == Lookup && f.Counts():
		return fmt.Errorf("one lookup is several queries, so %s takes no count or probability; `for` limits its time", f.Kind.Name)
	case f.Kind.Level == Lookup && hosts.Host(f.Link) == "":
		return fmt.Errorf("%s needs a host's name, and %s has none", f.Kind.Name, f.Link)
	case f.Kind.Level == Listener && f.Counts():
		return fmt.Errorf("the kernel answers for %s, so it takes no count or probability; `for` limits its time", f.Kind.Name)
	}
	return errors.Join(f.validate(), f.Effect.Validate())
}

// Fits checks that the fault makes sense on a link of this protocol.
func (f *Fault) Fits(p Protocol) error {
	if !p.Takes(f.Kind.Level) {
		needs := f.Kind.Level.needs()
		for _, own := range Kinds {
			if own.Level != Request && slices.Contains(p.Levels, own.Level) && !p.Takes(HTTP) {
				needs += ". For this link's own errors, use " + own.Name
			}
		}
		return f.Pos.Errorf("link %q is %s, but %s needs %s", f.Link, p.Title, f.Kind.Name, needs)
	}
	if f.From != "" && !p.Captured && !clientsOf(f.From).IsValid() {
		return f.Pos.Errorf("link %q is not captured, so from is a client's address or a CIDR, not %q", f.Link, f.From)
	}
	if f.From != "" && !p.Captured && f.Kind.Level == Listener {
		return f.Pos.Errorf("the kernel answers all clients alike for %s, so it takes no from; use reset_peer or blackhole", f.Kind.Name)
	}
	if reason, refused := p.Refuses[f.Kind.Name]; refused {
		return f.Pos.Errorf("%s makes no sense on %s link %q: %s", f.Kind.Name, p.Title, f.Link, reason)
	}
	return f.Pos.Wrap(f.Match.Fits(f.Link, p))
}

// EncodeNode implements conf.Encodable.
func (f Fault) EncodeNode() *conf.Node {
	where, when := conf.EncodeFields(f).Split("link", "from", "connections", "match")
	n := where.With(f.Kind.Name, conf.Encode(f.Effect))
	n.Pairs = append(n.Pairs, when.Pairs...)
	return n
}

// String writes the fault as it would stand in a file, with credentials masked.
func (f Fault) String() string { return MaskSettings(f.EncodeNode()).Flow() }

// Masked returns the fault as it may be shown.
func (f Fault) Masked() Fault {
	var shown Fault
	_ = conf.Decoder{}.Decode(MaskSettings(f.EncodeNode()), &shown) // what was valid stays valid
	return shown
}

// MaskSettings masks the credentials among a fault's keys.
func MaskSettings(n *conf.Node) *conf.Node { return masked(n, false) }

var freeText = []string{"match", "path", "key", "body", "text", "message"}

func masked(n *conf.Node, byName bool) *conf.Node {
	out := *n
	out.Pairs = slices.Clone(n.Pairs)
	for i, p := range n.Pairs {
		if byName && p.Value.Kind == conf.Scalar && p.Value.Text != "*" {
			if shown := secret.Header(p.Key.Text, p.Value.Text); shown != p.Value.Text {
				out.Pairs[i].Value = conf.String(shown)
			}
		} else {
			out.Pairs[i].Value = masked(p.Value, p.Key.Text == "headers" || p.Key.Text == "query")
		}
		if value := out.Pairs[i].Value; value.Kind == conf.Scalar && value.JSONType() == "string" && (slices.Contains(freeText, p.Key.Text) || strings.HasPrefix(p.Key.Text, "$")) {
			out.Pairs[i].Value = conf.String(secret.Field(p.Key.Text, value.Text))
		} else if value.Kind == conf.Scalar && p.Key.Text == "sql" {
			out.Pairs[i].Value = conf.String(secret.Replace(value.Text, func(string) string { return "[" + secret.Mask + "]" }))
		}
	}
	return &out
}

// MarshalJSON writes the keys that a file has.
func (f Fault) MarshalJSON() ([]byte, error) { return f.EncodeNode().MarshalJSON() }

// UnmarshalJSON reads them strictly.
func (f *Fault) UnmarshalJSON(data []byte) error {
	n, err := conf.ParseJSON(data)
	if err != nil {
		return err
	}
	return conf.Decoder{}.Decode(n, f)
}
