package main

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// newTransport never reuses a connection. On a reused one net/http resends a
// failed request by itself, with no backoff and outside the attempt limit.
func newTransport() *http.Transport {
	return &http.Transport{DisableKeepAlives: true, DisableCompression: true}
}

type retryPolicy struct {
	attempts         int
	firstWait        time.Duration
	honourRetryAfter bool
}

// wait is the pause after the given attempt, counted from 1. Jitter and
// Retry-After can only lengthen it.
func (p retryPolicy) wait(attempt int, resp *http.Response) time.Duration {
	backoff := p.firstWait << (attempt - 1)
	backoff += rand.N(backoff/4 + 1)
	if !p.honourRetryAfter {
		return backoff
	}
	// Between bounds of zero, DefaultBackoff yields Retry-After alone.
	return max(backoff, retryablehttp.DefaultBackoff(0, 0, 0, resp))
}

// cpClient calls the control plane's registry.
type cpClient struct {
	cfg    config
	http   *http.Client
	policy retryPolicy
}

func newCPClient(cfg config) *cpClient {
	return &cpClient{
		cfg: cfg,
		http: &http.Client{
			Transport: newTransport(),
			// A followed redirect turns a POST into a GET, and hides the status.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		policy: cfg.bug.retryPolicy(retryPolicy{attempts: 3, firstWait: cfg.retryWait, honourRetryAfter: true}),
	}
}

type peer struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// peers looks up a workspace's peers on behalf of the request from.
func (c *cpClient) peers(from *http.Request, id string) ([]peer, *failure) {
	var peers []peer
	f := c.do(from, cpCall{
		method:   http.MethodGet,
		path:     []string{"registry", id, "peers"},
		deadline: c.cfg.peersDeadline,
		judge: func(resp *http.Response) (f *failure) {
			switch resp.StatusCode {
			case http.StatusOK:
				peers, f = decodeReply(resp, "an array of peers, each with an id and a name", isPeerList)
				return f
			case http.StatusNotFound:
				return controlPlane.failure(causeNotRegistered, "answered 404 Not Found: this workspace is not registered",
					"check the id, or create the workspace again").withStatus(http.StatusNotFound)
			default:
				return controlPlane.badStatus(resp)
			}
		},
	})
	return peers, f
}

func isPeerList(peers []peer) bool {
	return peers != nil && !slices.ContainsFunc(peers, func(p peer) bool { return p.ID == "" || p.Name == "" })
}

// register succeeds only when the control plane has confirmed this very workspace.
func (c *cpClient) register(from *http.Request, ws workspace) *failure {
	body, _ := json.Marshal(ws) // a struct of strings always encodes
	call := cpCall{
		method:   http.MethodPost,
		path:     []string{"registry"},
		body:     body,
		deadline: c.cfg.upstreamDeadline,
		judge: func(resp *http.Response) *failure {
			if resp.StatusCode != http.StatusCreated && resp.StatusCode != http.StatusOK {
				return controlPlane.badStatus(resp)
			}
			_, f := decodeReply(resp, "the workspace that was registered", func(got workspace) bool { return got == ws })
			return f
		},
	}
	if !c.cfg.bug.omitsIdempotencyKey() {
		call.idempotencyKey = ws.ID
	}
	return c.do(from, call)
}

func decodeReply[T any](resp *http.Response, shape string, fits func(T) bool) (T, *failure) {
	var value T
	body, f := controlPlane.readBody(resp)
	if f != nil {
		return value, f
	}
	if !json.Valid(body) {
		return value, controlPlane.failure("not_json", "sent a reply that is not JSON",
			"check whether a proxy or a web page answers at "+controlPlane.setting)
	}
	if json.Unmarshal(body, &value) != nil || !fits(value) {
		return value, controlPlane.failure(causeWrongShape, "sent JSON of the wrong shape: expected "+shape,
			"check that its version matches the tenant's")
	}
	return value, nil
}

type cpCall struct {
	method         string
	path           []string
	body           []byte
	idempotencyKey string
	deadline       time.Duration
	judge          func(*http.Response) *failure // nil accepts the reply
}

// do makes a call, with retries, inside the call's one deadline.
func (c *cpClient) do(from *http.Request, call cpCall) *failure {
	ctx, cancel := context.WithTimeout(from.Context(), c.cfg.bug.deadline(call.deadline))
	defer cancel()
	req, err := retryablehttp.NewRequestWithContext(ctx, call.method, c.cfg.cpURL.JoinPath(call.path...).String(), call.body)
	if err != nil {
		return controlPlane.noReply(err)
	}
	req.Header.Set("Accept", "application/json")
	req.Header.Set(orgHeader, c.cfg.orgID)
	if !c.cfg.bug.dropsBaggage() {
		req.Header["Baggage"] = from.Header.Values("Baggage")
	}
	if call.body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if call.idempotencyKey != "" {
		req.Header.Set("Idempotency-Key", call.idempotencyKey)
	}

	tries := attempts{policy: c.policy, bug: c.cfg.bug, judge: call.judge}
	client := &retryablehttp.Client{
		HTTPClient: c.http,
		RetryMax:   c.policy.attempts - 1,
		CheckRetry: tries.record,
		Backoff:    func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return tries.wait },
	}
	// Do's error says only that it gave up; the cause is in tries.last.
	if resp, err := client.Do(req); err == nil {
		_ = resp.Body.Close()
	}
	return tries.last
}

// attempts follows one call through its retries.
type attempts struct {
	policy retryPolicy
	bug    bug
	judge  func(*http.Response) *failure

	count int
	last  *failure
	wait  time.Duration
}

// record judges an attempt, and reports whether to make another.
func (a *attempts) record(ctx context.Context, resp *http.Response, err error) (bool, error) {
	a.count++
	if err != nil {
		a.last = controlPlane.noReply(err)
	} else {
		a.last = a.judge(resp)
	}
	if a.last == nil {
		return false, nil
	}
	a.last.Attempts = a.count
	a.wait = a.policy.wait(a.count, resp)
	// A wait that outlasts the deadline would only delay the same answer.
	deadline, _ := ctx.Deadline()
	return (a.last.transient || a.bug.retriesAnyway(a.last)) && a.wait < time.Until(deadline), nil
}
