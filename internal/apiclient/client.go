// Package apiclient drives the links of a running `faultproxy serve`.
package apiclient

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// DefaultServer is where `faultproxy serve` listens unless told otherwise.
const DefaultServer = "http://127.0.0.1:8474"

// BootHeader has a value of its own each time that a server starts.
const BootHeader = "Faultproxy-Boot"

// Client is a server's links. It implements control.Network.
type Client struct {
	base  *url.URL
	token string
	http  http.Client

	boot atomic.Pointer[string]

	mu       sync.Mutex
	renewals map[string]func() // by scope: stops the renewing, and waits
}

// New returns a client. It makes no call yet.
func New(server, token string) (*Client, error) {
	server = cmp.Or(server, DefaultServer)
	if !strings.Contains(server, "://") {
		server = "http://" + server
	}
	base, err := url.Parse(strings.TrimRight(server, "/"))
	if err != nil || base.Host == "" {
		return nil, errors.New("the server's address must be a URL such as " + DefaultServer)
	}
	if password, set := base.User.Password(); set {
		token = password
	}
	base.User = nil
	return &Client{base: base, token: token, http: http.Client{Transport: &http.Transport{}}, renewals: map[string]func(){}}, nil
}

// URL is the server's address, without credentials.
func (c *Client) URL() string { return c.base.String() }

// Boot tells the start of the server that last answered from its other starts.
func (c *Client) Boot() string { return *cmp.Or(c.boot.Load(), new("")) }

// Close drops idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Error is a refusal by the server.
type Error struct {
	Message string `json:"error"`
	Status  int    `json:"status"`
}

func (e *Error) Error() string { return e.Message }

// NoAnswer is a call that no server answered.
type NoAnswer struct {
	Server string
	Cause  error
}

func (e *NoAnswer) Error() string {
	return fmt.Sprintf("no answer from %s: %v; is `faultproxy serve` running there?", e.Server, e.Cause)
}

func (e *NoAnswer) Unwrap() error { return e.Cause }

// IsGone reports that what a call named no longer exists.
func IsGone(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Status == http.StatusNotFound
}

func (c *Client) send(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base.String()+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	reply, err := c.http.Do(request)
	if err != nil && errors.Is(ctx.Err(), context.Canceled) {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, &NoAnswer{Server: c.URL(), Cause: errors.Unwrap(err)}
	}
	c.boot.Store(new(reply.Header.Get(BootHeader)))
	if reply.StatusCode/100 == 2 {
		return reply.Body, nil
	}
	defer reply.Body.Close()
	refusal := new(Error)
	if json.NewDecoder(reply.Body).Decode(refusal) != nil || refusal.Message == "" {
		return nil, fmt.Errorf("%s answers %s, so it is not a faultproxy server", c.base, reply.Status)
	}
	return nil, refusal
}

func call[T any](ctx context.Context, c *Client, method, path string, body []byte) (result T, err error) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	reply, err := c.send(ctx, method, path, body)
	if err != nil {
		return result, err
	}
	defer reply.Close()
	if err := json.NewDecoder(reply).Decode(&result); err != nil {
		return result, fmt.Errorf("reading the answer of %s: %w", c.base, err)
	}
	return result, nil
}

// Links implements control.Network. A link that listens on every interface gets the server's host in its URL.
func (c *Client) Links(ctx context.Context) ([]control.Link, error) {
	links, err := call[[]control.Link](ctx, c, http.MethodGet, "/v1/links", nil)
	for i, l := range links {
		if host, port, _ := net.SplitHostPort(l.Listen); net.ParseIP(host).IsUnspecified() {
			links[i].Listen = net.JoinHostPort(c.base.Hostname(), port)
			links[i].URL = strings.Replace(l.URL, relay.Dialable(l.Listen), links[i].Listen, 1)
		}
	}
	return links, err
}

// Faults lists the faults in place.
func (c *Client) Faults(ctx context.Context) ([]control.FaultStatus, error) {
	return call[[]control.FaultStatus](ctx, c, http.MethodGet, "/v1/faults", nil)
}

// Profiles lists the server's profiles, with credentials masked.
func (c *Client) Profiles(ctx context.Context) (map[string][]toxics.Fault, error) {
	return call[map[string][]toxics.Fault](ctx, c, http.MethodGet, "/v1/profiles", nil)
}

// Topology describes what the server has booted.
func (c *Client) Topology(ctx context.Context) (Topology, error) {
	return call[Topology](ctx, c, http.MethodGet, "/v1/topology", nil)
}

// Inject implements control.Network.
func (c *Client) Inject(ctx context.Context, scope string, faults []toxics.Fault) ([]control.FaultStatus, error) {
	body, err := json.Marshal(faults)
	if err != nil {
		return nil, err
	}
	path := "/v1/faults"
	if scope != "" {
		path = scopePath(scope) + "/faults"
	}
	return call[[]control.FaultStatus](ctx, c, http.MethodPost, path, body)
}

// Clear implements control.Network.
func (c *Client) Clear(ctx context.Context, id string) (control.FaultStatus, error) {
	return call[control.FaultStatus](ctx, c, http.MethodDelete, "/v1/faults/"+url.PathEscape(id), nil)
}

// ClearAll ends the faults of one link; or, given no name, every fault and scope.
func (c *Client) ClearAll(ctx context.Context, name string) ([]control.FaultStatus, error) {
	return call[[]control.FaultStatus](ctx, c, http.MethodDelete, "/v1/faults?link="+url.QueryEscape(name), nil)
}

func encodeQuery(q journal.Query) url.Values {
	var again []string
	for _, seq := range q.Again {
		again = append(again, strconv.FormatUint(seq, 10))
	}
	return url.Values{
		"after": {strconv.FormatUint(q.After, 10)}, "events_after": {strconv.FormatUint(q.EventsAfter, 10)}, "again": {strings.Join(again, ",")}, "link": {q.Link}, "scope": {q.Scope},
		"limit": {strconv.Itoa(q.Limit)}, "failed": {strconv.FormatBool(q.Failed)}, "text": {q.Text},
	}
}

// Journal asks the server's own journal.
func (c *Client) Journal(ctx context.Context, q journal.Query) (journal.Page, error) {
	return call[journal.Page](ctx, c, http.MethodGet, "/v1/journal?"+encodeQuery(q).Encode(), nil)
}

// Now implements control.Network.
func (c *Client) Now(ctx context.Context) (control.Cursor, error) {
	page, err := c.Journal(ctx, journal.Query{Limit: 1})
	return control.CursorAt(page.Mark), err
}

// Read implements control.Network.
func (c *Client) Read(ctx context.Context, q control.Query) (control.Page, error) {
	own := q.OfOneJournal()
	own.EventsAfter = math.MaxUint64
	page, err := c.Journal(ctx, own)
	return control.PageOf(page), err
}

// Follow hands over each page of new entries, until ctx ends or the server goes.
// An entry that stays open comes twice: open, and then ended.
func (c *Client) Follow(ctx context.Context, q journal.Query, see func(journal.Page)) error {
	stream, err := c.send(ctx, http.MethodGet, "/v1/journal/stream?"+encodeQuery(q).Encode(), nil)
	if errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	defer stream.Close()
	for reader := bufio.NewReader(stream); ; {
		line, err := reader.ReadBytes('\n')
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return fmt.Errorf("the server at %s went away", c.base)
		}
		if data, isData := bytes.CutPrefix(line, []byte("data: ")); isData {
			var page journal.Page
			if err := json.Unmarshal(data, &page); err != nil {
				return err
			}
			see(page)
		}
	}
}
