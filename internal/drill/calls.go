package drill

import (
	"slices"
	"time"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/link"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// callCounter keeps when each call began. It reads the journal as the drill goes, since that is bounded.
type callCounter struct {
	network link.Network
	mark    uint64
	plain   map[string]bool        // links whose calls are connections
	starts  map[string][]time.Time // by this machine's clock
	lost    []string               // links whose entries were dropped unread
}

func newCallCounter(network link.Network) (*callCounter, error) {
	c := &callCounter{network: network, plain: map[string]bool{}, starts: map[string][]time.Time{}}
	links, err := network.Links()
	if err != nil {
		return nil, err
	}
	for _, l := range links {
		c.plain[l.Name] = !l.Protocol.Takes(toxics.Request)
	}
	page, err := network.Read(journal.Query{Limit: 1})
	c.mark = page.Mark
	return c, err
}

func (c *callCounter) read() error {
	page, err := c.network.Read(journal.Query{After: c.mark})
	if err != nil {
		return err
	}
	c.mark, c.lost = page.Mark, append(c.lost, page.Dropped...)
	now := time.Now()
	for _, e := range page.Entries {
		if e.IsRequest() || c.plain[e.Link] {
			c.starts[e.Link] = append(c.starts[e.Link], now.Add(e.Start.Sub(page.Time))) // a server's clock may differ
		}
	}
	return nil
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
