package drill

import (
	"context"
	"slices"
	"time"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/journal"
)

// callCounter keeps when each call began. It reads the journal as the drill goes, since that is bounded.
type callCounter struct {
	network     control.Network
	read        control.Cursor
	carried     map[connection]bool    // whether each connection that was seen has carried a request
	starts      map[string][]time.Time // by this machine's clock
	serversLost bool
	lost        []string // links whose entries were dropped unread
}

type connection struct {
	link string
	id   uint64
}

func newCallCounter(ctx context.Context, network control.Network) (*callCounter, error) {
	c := &callCounter{network: network, carried: map[connection]bool{}, starts: map[string][]time.Time{}}
	now, err := network.Now(ctx)
	c.read = now
	return c, err
}

func (c *callCounter) update(ctx context.Context) error {
	page, err := c.network.Read(ctx, control.Query{After: c.read})
	if err != nil {
		return err
	}
	c.read, c.lost = page.Next, append(c.lost, page.Dropped...)
	c.serversLost = c.serversLost || page.Lost != nil
	now := time.Now()
	for _, e := range page.Entries {
		if c.isCall(&e) {
			c.starts[e.Link] = append(c.starts[e.Link], now.Add(e.Start.Sub(page.Time))) // a server's clock may differ
		}
	}
	return nil
}

// isCall counts each request, and each connection that shows none: a retry that meets
// a dead upstream or a connection fault never gets as far as being read as a request.
func (c *callCounter) isCall(e *journal.Entry) bool {
	conn := connection{e.Link, e.Conn}
	carried, seen := c.carried[conn]
	c.carried[conn] = carried || e.IsRequest()
	return !seen || carried && e.IsRequest()
}

func (c *callCounter) between(link string, from, to time.Time) int {
	first, _ := slices.BinarySearchFunc(c.starts[link], from, time.Time.Compare)
	last, _ := slices.BinarySearchFunc(c.starts[link], to, time.Time.Compare)
	return last - first
}

// most returns the link with the most calls for each of so many probes, since a moment.
func (c *callCounter) most(since time.Time, probes int) (link string, calls float64) {
	for name := range c.starts {
		if each := float64(c.between(name, since, time.Now())) / float64(max(probes, 1)); each > calls {
			link, calls = name, each
		}
	}
	return link, calls
}
