package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/faultproxy/faultproxy/internal/apiclient"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// ParseFaults reads LINK KIND[=VALUE]..., giving each fault the keys in common.
func ParseFaults(args []string, common map[string]string) ([]toxics.Fault, error) {
	if len(args) < 2 {
		return nil, errors.New("name a link and a fault, as in `faultproxy inject cp hang=60s`, or give --profile")
	}
	faults := make([]toxics.Fault, len(args)-1)
	for i, arg := range args[1:] {
		kind, value, hasValue := strings.Cut(arg, "=")
		if !hasValue {
			value = "true"
		}
		if k, known := toxics.KindNamed(kind); known && !hasValue && k.Example != "true" && (conf.Decoder{}).Decode(scalar(value), k.New()) != nil {
			return nil, fmt.Errorf("%s needs a value, as in %[1]s=%s", kind, k.Example)
		}
		keys := map[string]string{kind: value}
		maps.Copy(keys, common)
		node := (&conf.Node{Kind: conf.Map}).With("link", conf.String(args[0]))
		for key, text := range keys {
			value, err := parseValue(text)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			}
			node = node.With(key, value)
		}
		if err := (conf.Decoder{}).Decode(node, &faults[i]); err != nil {
			return nil, err
		}
	}
	return faults, nil
}

func scalar(text string) *conf.Node { return &conf.Node{Kind: conf.Scalar, Text: text, Plain: true} }

// parseValue takes a long form as YAML, and anything else as typed.
func parseValue(text string) (*conf.Node, error) {
	if strings.HasPrefix(text, "{") {
		node, err := conf.Parse("", []byte(text))
		if err != nil && strings.Contains(text, "$") {
			err = fmt.Errorf("%w; put a JSONPath that has brackets in quotes", err)
		}
		return node, err
	}
	return scalar(text), nil
}

// Injection is what `inject` was asked for.
type Injection struct {
	Faults   []toxics.Fault
	Profiles []string
	Scope    string        // if set, only requests with this scope in their baggage
	For      time.Duration // zero keeps the faults for as long as Inject runs
}

// Inject puts faults in place. With no time given, it shows their hits until
// ctx ends, and then clears them.
func (c *Console) Inject(ctx context.Context, in Injection) error {
	scope, err := c.Server.OpenScopeWith(ctx, control.ScopeSpec{Name: in.Scope, Baggage: in.Scope != "", TTL: in.For, Faults: in.Faults}, in.Profiles)
	if refusal, ok := errors.AsType[*apiclient.Error](err); ok && refusal.Status == http.StatusConflict {
		return fmt.Errorf("%w; end it first with: faultproxy clear --scope %s", err, in.Scope)
	} else if err != nil {
		return err
	}
	var text strings.Builder
	for _, f := range scope.Faults {
		fmt.Fprintf(&text, "injected %s\n", c.describeShare(f))
	}
	if scope.Baggage {
		fmt.Fprintf(&text, "only for requests with the header  baggage: faultproxy=%s\n", scope.Name)
	}
	if in.For > 0 {
		show(c, scope, fmt.Sprintf("%sends at %s, or sooner with: faultproxy clear --scope %s\n", &text, scope.Expires.Local().Format(time.TimeOnly), scope.Name))
		return nil
	}
	show(c, scope, text.String()+"hits are shown below; Ctrl-C clears\n")
	watchErr := c.showHits(ctx, scope)
	closed, err := c.Server.CloseScope(context.WithoutCancel(ctx), scope.Name)
	if wasCleared(closed, err) {
		return errors.New("the faults were cleared by someone else, or their scope expired")
	} else if err == nil {
		show(c, closed, describeCleared(closed.Faults))
	}
	return cmp.Or(watchErr, err)
}

// wasCleared also holds for a scope that is still there, but whose faults were cleared by link or by id.
func wasCleared(scope control.ScopeStatus, err error) bool {
	return apiclient.IsGone(err) || err == nil && len(scope.Faults) == 0
}

// showHits returns when ctx ends, or the faults or the server are gone.
func (c *Console) showHits(ctx context.Context, scope control.ScopeStatus) error {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() {
		for ticks := time.Tick(500 * time.Millisecond); ctx.Err() == nil; {
			select {
			case <-ticks:
				if wasCleared(c.Server.Scope(ctx, scope.Name)) {
					cancel()
				}
			case <-ctx.Done():
			}
		}
	})
	touched := func(e journal.Entry) bool {
		return slices.ContainsFunc(scope.Faults, func(f control.FaultStatus) bool {
			return e.IsOn(f.Fault.Link) && slices.Contains(e.Faults, f.Fault.Kind.Name)
		})
	}
	return c.Server.Follow(ctx, journal.Query{After: scope.Mark, Scope: scope.Name}, func(page journal.Page) { c.printPage(page, touched, false) })
}
