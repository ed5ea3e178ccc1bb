package api

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// toxiproxyKinds have attributes that are numbers, all of which a reply must hold.
var toxiproxyKinds = []string{"latency", "bandwidth", "slicer", "limit_data", "slow_close", "timeout", "reset_peer", "packet_loss"}

// attributes is a JSON object as a client sent it.
type attributes struct{ pairs []conf.Pair }

// UnmarshalJSON implements json.Unmarshaler.
func (a *attributes) UnmarshalJSON(data []byte) error {
	node, err := conf.ParseJSON(data)
	if err != nil {
		return err
	}
	if node.Kind != conf.Map && node.Kind != conf.Null {
		return errors.New("attributes must be an object")
	}
	a.pairs = node.Pairs
	return nil
}

// settingsOf lists a kind's own keys. The stream is a field of the toxic, not an attribute.
func settingsOf(kindName string) []conf.Field {
	kind, known := toxics.KindNamed(kindName)
	if !known {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(conf.Fields(reflect.TypeOf(kind.New()).Elem())), func(f conf.Field) bool {
		return f.Key == "stream" && slices.Contains(toxiproxyKinds, kindName)
	})
}

// commonAttributes are the match and the triggers.
var commonAttributes = slices.DeleteFunc(slices.Clone(conf.Fields(reflect.TypeFor[toxics.Fault]())), func(f conf.Field) bool {
	return f.Key == "link" || f.Key == "optional"
})

func zeroAttributes(kind string) *conf.Node {
	zeros := &conf.Node{Kind: conf.Map}
	if slices.Contains(toxiproxyKinds, kind) {
		for _, f := range settingsOf(kind) {
			zeros = zeros.With(f.Key, &conf.Node{Kind: conf.Scalar, Text: "0", Plain: true})
		}
	}
	if kind == "packet_loss" {
		zeros = zeros.With("loss_rate", &conf.Node{Kind: conf.Scalar, Text: fmt.Sprint(float64(toxics.DefaultLossRate)), Plain: true})
	}
	return zeros
}

func mergeAttributes(kind string, old *conf.Node, given []conf.Pair) (*conf.Node, error) {
	own := settingsOf(kind)
	fields := slices.Concat(own, commonAttributes)
	for _, p := range given {
		i := slices.IndexFunc(fields, func(f conf.Field) bool { return strings.EqualFold(f.Key, p.Key.Text) })
		if i < 0 && strings.EqualFold(p.Key.Text, kind) && !slices.Contains(toxiproxyKinds, kind) {
			i = slices.IndexFunc(own, func(f conf.Field) bool { return f.Short }) // as in {"status": 404}
		}
		_, notWhole := strconv.ParseInt(p.Value.JSON(), 10, 64)
		switch {
		case p.Value.Kind == conf.Null:
		case i < 0:
			var keys []string
			for _, f := range fields {
				keys = append(keys, f.Key)
			}
			return nil, conf.Unknown("attribute", p.Key.Text, keys)
		case i < len(own) && slices.Contains(toxiproxyKinds, kind) && kind != "packet_loss" && notWhole != nil:
			return nil, fmt.Errorf("%s must be a whole number, not %s", fields[i].Key, p.Value.JSON())
		default:
			old = old.With(fields[i].Key, p.Value)
		}
	}
	return old, nil
}

// withUnits gives bare numbers the units that they have in Toxiproxy.
func withUnits(kind string, fields []conf.Field, given *conf.Node) *conf.Node {
	units := map[reflect.Type]string{
		reflect.TypeFor[time.Duration](): "ms", reflect.TypeFor[*time.Duration](): "ms",
		reflect.TypeFor[conf.Size](): "B", reflect.TypeFor[toxics.Portion](): "B", reflect.TypeFor[conf.Rate](): "KB/s",
		reflect.TypeFor[conf.Frequency](): "/s",
	}
	if kind == "slicer" {
		units[reflect.TypeFor[time.Duration]()] = "us"
	}
	out := &conf.Node{Kind: conf.Map}
	for _, f := range fields {
		value := given.Get(f.Key)
		if value != nil && value.JSONType() == "number" && units[f.Type] != "" {
			value = conf.String(value.Text + units[f.Type])
		}
		if value != nil {
			out = out.With(f.Key, value)
		}
	}
	return out
}

func (t *toxic) toFault(link string) (*toxics.Fault, error) {
	settings := withUnits(t.Type, settingsOf(t.Type), t.Attributes)
	if slices.Contains(toxiproxyKinds, t.Type) {
		settings = settings.With("stream", conf.String(t.Stream))
	}
	node := withUnits(t.Type, commonAttributes, t.Attributes).With("link", conf.String(link)).With(t.Type, settings)
	if t.Toxicity != 1 {
		if node.Get("probability") != nil {
			return nil, errors.New("give toxicity or probability, not both")
		}
		node = node.With("probability", conf.String(fmt.Sprint(t.Toxicity)))
	}
	fault := new(toxics.Fault)
	return fault, conf.Decoder{}.Decode(node, fault)
}
