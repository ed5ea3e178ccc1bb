package sweep

import (
	"maps"
	"slices"
	"sync"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/hosts"
	"github.com/faultproxy/faultproxy/internal/proto"
)

// linkBook is the links that runs have shown. Under capture, any run may show more.
type linkBook struct {
	mu    sync.Mutex
	known map[string]control.Link
}

func (b *linkBook) learn(links []control.Link) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.known == nil {
		b.known = map[string]control.Link{}
	}
	for _, l := range links {
		// A run that was cut short may not have shown what a captured link speaks.
		if known, seen := b.known[l.Name]; !seen || known.Protocol().Serve == nil && l.Connections > 0 {
			b.known[l.Name] = l
		}
	}
}

func (b *linkBook) named(name string) control.Link {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.known[name]
}

func (b *linkBook) protocol(name string) *proto.Protocol { return b.named(name).Protocol() }

func (b *linkBook) names() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Sorted(maps.Keys(b.known))
}

// has reports whether a name is that of a link, or a pattern for one that is captured.
func (b *linkBook) has(name string) bool {
	return slices.ContainsFunc(b.names(), func(link string) bool { return namesLink(name, link) })
}

// namesLink leaves * to the calls, among which it is the whole of a link.
func namesLink(name, link string) bool {
	return name == link || name != "*" && hosts.Covers(name, link)
}
