package faulttest

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Fault is one thing going wrong. Each method returns a changed copy, and a
// mistake fails the test that injects it.
type Fault struct {
	spec toxics.Fault
	err  error
}

func fault(e toxics.Effect) Fault { return Fault{spec: toxics.New("", e)} }

func (f Fault) String() string { return f.spec.String() }

// On limits a request fault to requests like "GET /registry/*/peers",
// "sql: ^COMMIT" or "{command: GET, key: 'user:*'}".
func (f Fault) On(match string) Fault {
	m, err := parseMatch(match)
	f.err = cmp.Or(f.err, err)
	if err == nil {
		if f.spec.Match != nil {
			m.Headers = f.spec.Match.Headers
		}
		f.spec.Match = m
	}
	return f
}

// parseMatch names the match in its error, since a Go test has no line of YAML to point at.
func parseMatch(match string) (*toxics.Match, error) {
	m, err := toxics.ParseMatch(match)
	if err != nil {
		return nil, fmt.Errorf("bad match %q: %w", match, err)
	}
	return m, nil
}

// OnHeader limits a request fault to requests with this header; * stands for any text.
func (f Fault) OnHeader(name, value string) Fault {
	var m toxics.Match
	if f.spec.Match != nil {
		m = *f.spec.Match
	}
	m.Headers = with(m.Headers, name, value)
	f.spec.Match = &m
	return f
}

func with(old map[string]string, name, value string) map[string]string {
	changed := map[string]string{}
	maps.Copy(changed, old)
	changed[name] = value
	return changed
}

// From limits a fault to one client: its address or CIDR, or a captured service or program.
func (f Fault) From(client string) Fault { f.spec.From = client; return f }

// OpenConnections limits a fault to the connections that are open when it is injected.
func (f Fault) OpenConnections() Fault { f.spec.Connections = toxics.OpenOnly; return f }

// NewConnections limits a fault to the connections that are made after it is injected.
func (f Fault) NewConnections() Fault { f.spec.Connections = toxics.NewOnly; return f }

// First fires on the first n matches only.
func (f Fault) First(n int) Fault { f.spec.First = &n; return f }

// After lets n matches pass first.
func (f Fault) After(n int) Fault { f.spec.After = n; return f }

// Every fires on each nth match.
func (f Fault) Every(n int) Fault { f.spec.Every = &n; return f }

// Probability fires with this chance, from 0 to 1.
func (f Fault) Probability(p float64) Fault {
	f.spec.Probability = new(toxics.Probability(p))
	return f
}

// For clears the fault after d.
func (f Fault) For(d time.Duration) Fault { f.spec.For = &d; return f }

// Ramp grows the fault to full strength over d: the time of a Delay, Latency or SlowClose, or else its probability.
func (f Fault) Ramp(d time.Duration) Fault { f.spec.Ramp = d; return f }

// Flap has the fault on for d, then off for d, in turn.
func (f Fault) Flap(d time.Duration) Fault { f.spec.Flap = d; return f }

// Optional lets the test pass even if the fault never fires.
func (f Fault) Optional() Fault { f.spec.Optional = true; return f }

// setting changes one key of the kind's long form, on a copy.
func (f Fault) setting(method, key string, value func(old *conf.Node) *conf.Node) Fault {
	long := conf.EncodeFields(f.spec.Effect)
	f.spec.Effect = f.spec.Kind.New()
	if err := (conf.Decoder{}).Decode(long.With(key, value(long.Get(key))), f.spec.Effect); err != nil && f.err == nil {
		f.err = fmt.Errorf("%s on a %s fault: %w", method, f.spec.Kind.Name, err)
	}
	return f
}

func (f Fault) set(method, key, text string) Fault {
	return f.setting(method, key, func(*conf.Node) *conf.Node { return conf.String(text) })
}

// Upstream turns a connection fault on the bytes that go to the upstream, not those that come from it.
func (f Fault) Upstream() Fault { return f.set("Upstream", "stream", string(toxics.Upstream)) }

// Jitter varies a Latency by up to d either way.
func (f Fault) Jitter(d time.Duration) Fault { return f.set("Jitter", "jitter", d.String()) }

// WithHeader sets a header of a Status or an Edit.
func (f Fault) WithHeader(name, value string) Fault {
	return f.setting("WithHeader", "headers", func(old *conf.Node) *conf.Node { return old.With(name, conf.String(value)) })
}

// WithBody gives a Status its body.
func (f Fault) WithBody(body string) Fault { return f.set("WithBody", "body", body) }

// WithMessage gives a GRPCStatus or an SQL error its text.
func (f Fault) WithMessage(text string) Fault { return f.set("WithMessage", "message", text) }

// AfterMessages makes a GRPCStatus forward the call, and end it after n messages of the reply.
func (f Fault) AfterMessages(n int) Fault { return f.set("AfterMessages", "after", strconv.Itoa(n)) }

// Fatal makes an SQL error end the session too.
func (f Fault) Fatal() Fault { return f.set("Fatal", "fatal", "true") }

// WithReset makes a Truncate end with an RST.
func (f Fault) WithReset() Fault { return f.set("WithReset", "reset", "true") }

// Silent makes an IdleDrop leave a forgotten connection unanswered.
func (f Fault) Silent() Fault { return f.set("Silent", "silent", "true") }

// WithCode gives a GoAway its error, such as "ENHANCE_YOUR_CALM".
func (f Fault) WithCode(code string) Fault { return f.set("WithCode", "code", code) }

// Correlation is added to the chance of a PacketLoss after a chunk that was dropped.
func (f Fault) Correlation(percent float64) Fault {
	return f.set("Correlation", "correlation", fmt.Sprint(percent, "%"))
}

// SetJSON makes an Edit set what a JSONPath selects to value, which is JSON text.
func (f Fault) SetJSON(path, value string) Fault {
	node, err := conf.ParseJSON([]byte(value))
	if err != nil {
		f.err = cmp.Or(f.err, fmt.Errorf("SetJSON: %q is not JSON: %w", value, err))
		return f
	}
	return f.setting("SetJSON", "set", func(old *conf.Node) *conf.Node { return old.With(path, node) })
}

// RemoveJSON makes an Edit take out what a JSONPath selects.
func (f Fault) RemoveJSON(path string) Fault { return f.appendTo("RemoveJSON", "remove", path) }

// WithoutHeader makes an Edit take out a header.
func (f Fault) WithoutHeader(name string) Fault {
	return f.appendTo("WithoutHeader", "remove_headers", name)
}

func (f Fault) appendTo(method, key, text string) Fault {
	return f.setting(method, key, func(old *conf.Node) *conf.Node {
		return &conf.Node{Kind: conf.List, Items: append(old.Each(), conf.String(text))}
	})
}
