package apiclient

import (
	"context"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/control"
)

// lease is how long a scope outlives a client that has died.
const lease = 5 * time.Second

func scopePath(name string) string { return "/v1/scopes/" + url.PathEscape(name) }

// OpenScope implements control.Network. A scope with no TTL of its own is renewed until CloseScope.
func (c *Client) OpenScope(ctx context.Context, spec control.ScopeSpec) (control.ScopeStatus, error) {
	return c.OpenScopeWith(ctx, spec, nil)
}

// OpenScopeWith is OpenScope with some of the server's profiles ahead of the faults.
func (c *Client) OpenScopeWith(ctx context.Context, spec control.ScopeSpec, profiles []string) (control.ScopeStatus, error) {
	kept := spec.TTL == 0
	if kept {
		spec.TTL = lease
	}
	body := conf.EncodeFields(spec)
	if len(profiles) > 0 {
		list := conf.Encode(profiles)
		list.Items = append(list.Items, body.Get("faults").Each()...)
		body = body.With("faults", list)
	}
	scope, err := call[control.ScopeStatus](ctx, c, http.MethodPost, "/v1/scopes", []byte(body.JSON()))
	if err == nil && kept {
		c.keep(ctx, scope.Name)
	}
	return scope, err
}

func (c *Client) keep(ctx context.Context, name string) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for ticks := time.Tick(lease / 4); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			// A scope that does lapse shows when it is closed.
			if reply, err := c.send(ctx, http.MethodPost, scopePath(name)+"/renew", nil); err == nil {
				_ = reply.Close()
			}
		}
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.renewals[name] = func() { cancel(); renewing.Wait() }
}

// Scope returns one scope's status.
func (c *Client) Scope(ctx context.Context, name string) (control.ScopeStatus, error) {
	return call[control.ScopeStatus](ctx, c, http.MethodGet, scopePath(name), nil)
}

// Scopes lists the scopes.
func (c *Client) Scopes(ctx context.Context) ([]control.ScopeStatus, error) {
	return call[[]control.ScopeStatus](ctx, c, http.MethodGet, "/v1/scopes", nil)
}

// Abandon stops renewing every scope, and so leaves them to lapse.
func (c *Client) Abandon() {
	c.mu.Lock()
	renewals := c.renewals
	c.renewals = map[string]func(){}
	c.mu.Unlock()
	for _, stop := range renewals {
		stop()
	}
	c.Close()
}

// CloseScope implements control.Network.
func (c *Client) CloseScope(ctx context.Context, name string) (control.ScopeStatus, error) {
	c.mu.Lock()
	stop := c.renewals[name]
	delete(c.renewals, name)
	c.mu.Unlock()
	if stop != nil {
		stop()
	}
	return call[control.ScopeStatus](ctx, c, http.MethodDelete, scopePath(name), nil)
}
