// Package fleet works many servers as one.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/faultproxy/faultproxy/internal/apiclient"
	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
	"github.com/faultproxy/faultproxy/internal/wait"
)

// Servers is one server, or a fleet of them.
type Servers interface {
	control.Network
	Faults(ctx context.Context) ([]control.FaultStatus, error)
	Scopes(ctx context.Context) ([]control.ScopeStatus, error)
	Scope(ctx context.Context, name string) (control.ScopeStatus, error)
	OpenScopeWith(ctx context.Context, spec control.ScopeSpec, profiles []string) (control.ScopeStatus, error)
	ClearAll(ctx context.Context, link string) ([]control.FaultStatus, error)
	Profiles(ctx context.Context) (map[string][]toxics.Fault, error)
	Topology(ctx context.Context) (apiclient.Topology, error)
	Journal(ctx context.Context, q journal.Query) (journal.Page, error)
	Follow(ctx context.Context, q journal.Query, see func(journal.Page)) error
	Close()
}

// Options say which servers to work.
type Options struct {
	// URLs are the servers. One that starts with dns+ stands for every address of its name.
	URLs  []string
	Token string
	// Share is the percentage of them that get each scope's faults; zero is all.
	Share float64
	// Say is told of each server that comes or goes. It may be nil.
	Say func(text string)
}

const (
	dnsPrefix = "dns+"
	// patience is how long a server has to answer, so that one which has gone holds up the rest only so long.
	patience = 3 * time.Second
	// pace is how often names are looked up again, and servers that have gone are tried.
	pace = time.Second
)

// Fleet is servers that come and go. It starts, ends and schedules none of them.
type Fleet struct {
	Options
	stop    context.CancelFunc
	tending sync.WaitGroup

	// changing is held while scopes or members change, so that a newcomer gets each fault just once.
	changing sync.Mutex
	scopes   map[string]*scope
	lastID   int

	mu      sync.Mutex
	members []*member // those that were lost too
}

// member is a server from when it is found until it is lost. If it comes back, it is another.
type member struct {
	*apiclient.Client
	index int
	boot  string
	start uint64 // where its journal begins, for this member

	// The fleet's lock guards the rest.
	lost            error
	links           []control.Link // as last seen
	mark, eventMark uint64         // where to follow its journal from
}

func (m *member) name() string { return strings.TrimPrefix(m.URL(), "http://") }

// withoutAddress is the cause of an error, for a line that names the server already.
func withoutAddress(err error) error {
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Err
	} else if silent, ok := errors.AsType[*apiclient.NoAnswer](err); ok {
		return silent.Cause
	}
	return err
}

// Connect returns a plain client for one server. Of several, those that do not answer count as lost.
func Connect(ctx context.Context, o Options) (Servers, error) {
	if len(o.URLs) == 0 {
		o.URLs = []string{""}
	}
	if len(o.URLs) == 1 && !strings.HasPrefix(o.URLs[0], dnsPrefix) {
		return apiclient.New(o.URLs[0], o.Token)
	}
	f := &Fleet{Options: o, scopes: map[string]*scope{}}
	clients, err := f.discover(ctx)
	if err != nil {
		return nil, err
	}
	for _, m := range f.greet(ctx, clients) {
		f.add(m)
		if m.lost != nil {
			f.say("%s does not answer: %v", m.name(), withoutAddress(m.lost))
		}
	}
	if len(f.present()) == 0 {
		return nil, errors.New("none of the servers answers")
	}
	ctx, f.stop = context.WithCancel(context.WithoutCancel(ctx))
	f.tending.Go(func() {
		for wait.Sleep(ctx, pace) {
			f.tend(ctx)
		}
	})
	return f, nil
}

// Close stops renewing what is still open.
func (f *Fleet) Close() {
	f.stop()
	f.tending.Wait()
	for _, m := range f.members {
		m.Abandon()
	}
}

// Names lists the servers that answer.
func (f *Fleet) Names() (names []string) {
	for _, m := range f.present() {
		names = append(names, m.name())
	}
	return names
}

func (f *Fleet) say(format string, args ...any) {
	if f.Say != nil {
		f.Say(fmt.Sprintf(format, args...))
	}
}

// discover returns a client for each address, once.
func (f *Fleet) discover(ctx context.Context) (clients []*apiclient.Client, err error) {
	for _, given := range f.URLs {
		urls, lookUpErr := f.expand(ctx, given)
		err = errors.Join(err, lookUpErr)
		for _, url := range urls {
			client, err := apiclient.New(url, f.Token)
			if err != nil {
				return nil, err
			}
			if !slices.ContainsFunc(clients, func(other *apiclient.Client) bool { return other.URL() == client.URL() }) {
				clients = append(clients, client)
			}
		}
	}
	return clients, err
}

func (f *Fleet) expand(ctx context.Context, given string) (urls []string, err error) {
	rest, isName := strings.CutPrefix(given, dnsPrefix)
	if !isName {
		return []string{given}, nil
	}
	u, err := url.Parse(rest)
	if err != nil || u.Scheme != "http" || u.Port() == "" {
		return nil, errors.New("write a name for many servers as dns+http://NAME:8474")
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	addrs, err := net.DefaultResolver.LookupHost(ctx, u.Hostname())
	slices.Sort(addrs)
	for _, addr := range addrs {
		each := *u
		each.Host = net.JoinHostPort(addr, u.Port())
		urls = append(urls, each.String())
	}
	return urls, err
}

// greet asks each who it is.
func (f *Fleet) greet(ctx context.Context, clients []*apiclient.Client) []*member {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	members := make([]*member, len(clients))
	var asking sync.WaitGroup
	for i, client := range clients {
		asking.Go(func() {
			page, err := client.Journal(ctx, journal.Query{Limit: 1})
			members[i] = &member{Client: client, lost: err, mark: page.Mark, eventMark: page.EventMark}
			if err == nil {
				members[i].boot = client.Boot()
			}
		})
	}
	asking.Wait()
	return members
}

// add reports false for a server that is here already, under another address.
func (f *Fleet) add(m *member) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, other := range f.members {
		switch {
		case other.boot != m.boot || m.boot == "":
		case other.lost == nil:
			return false
		default:
			m.start = m.mark // what came before was read from the other, or lost with it
		}
	}
	m.index = len(f.members)
	f.members = append(f.members, m)
	return true
}

func (f *Fleet) present() []*member {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.members), func(m *member) bool { return m.lost != nil })
}

func (f *Fleet) isLost(m *member) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return m.lost != nil
}

func (f *Fleet) lose(m *member, why error) {
	f.mu.Lock()
	first := m.lost == nil
	m.lost = cmp.Or(m.lost, why)
	f.mu.Unlock()
	if first {
		m.Abandon()
		f.say("%s has gone: %v", m.name(), withoutAddress(why))
	}
}

// tend takes in the servers that have appeared, and keeps each scope on its share of them.
func (f *Fleet) tend(ctx context.Context) {
	clients, _ := f.discover(ctx) // a name has no address while its last server restarts
	present := f.present()
	found := f.greet(ctx, slices.DeleteFunc(clients, func(client *apiclient.Client) bool {
		return slices.ContainsFunc(present, func(m *member) bool { return m.URL() == client.URL() })
	}))
	f.changing.Lock()
	defer f.changing.Unlock()
	for _, m := range found {
		if m.lost != nil || !f.add(m) {
			m.Close()
			continue
		}
		f.say("%s has joined", m.name())
	}
	for _, s := range f.scopes {
		f.poll(ctx, s)
		if err := f.spread(ctx, s); err != nil && ctx.Err() == nil {
			f.say("%v", err)
		}
	}
}

// answer is one server's.
type answer[T any] struct {
	*member
	value T
	err   error // its refusal
}

// ask calls some members side by side, and returns what came of those that are still there.
func ask[T any](ctx context.Context, f *Fleet, members []*member, limit time.Duration, call func(context.Context, *member) (T, error)) []answer[T] {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	answers := make([]answer[T], len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		asking.Go(func() {
			answers[i].member = m
			if f.isLost(m) {
				return
			}
			answers[i].value, answers[i].err = call(limited, m)
			_, refused := errors.AsType[*apiclient.Error](answers[i].err)
			switch err := answers[i].err; {
			case m.Boot() != m.boot:
				f.lose(m, errors.New("it has restarted"))
			case err != nil && !refused && ctx.Err() == nil:
				f.lose(m, cmp.Or(errors.Unwrap(err), err))
			}
		})
	}
	asking.Wait()
	return slices.DeleteFunc(answers, func(a answer[T]) bool { return f.isLost(a.member) })
}

var errAllGone = errors.New("all of the servers have gone")

// askAll returns the answers that are no refusal. It fails if there is none.
func askAll[T any](ctx context.Context, f *Fleet, call func(context.Context, *member) (T, error)) ([]answer[T], error) {
	return accepted(ask(ctx, f, f.present(), patience, call))
}

func accepted[T any](answers []answer[T]) ([]answer[T], error) {
	if len(answers) == 0 {
		return nil, errAllGone
	}
	refusal := answers[0].err
	if answers = slices.DeleteFunc(answers, func(a answer[T]) bool { return a.err != nil }); len(answers) == 0 {
		return nil, refusal
	}
	return answers, nil
}
