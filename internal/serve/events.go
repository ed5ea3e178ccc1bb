package serve

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/wait"
)

// logEvents writes each fault's start, change and end to the log until stop is called. It polls, so that a slow log holds up no link.
func (o *Options) logEvents() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var logging sync.WaitGroup
	logging.Go(func() {
		var events []journal.Event
		for mark, goesOn := uint64(0), true; goesOn; {
			goesOn = wait.Sleep(ctx, 100*time.Millisecond)
			events, mark = o.Hub.Journal().Events(mark, "", 0)
			for _, e := range events {
				expires := "never"
				if !e.Expires.IsZero() {
					expires = e.Expires.Format(time.RFC3339)
				}
				o.Log.Info(strings.TrimSuffix("fault "+string(e.What)+": "+e.Detail, ": "), "link", e.Link, "fault", e.Fault, "id", e.ID, "scope", e.Scope, "expires", expires, "hits", e.Hits)
			}
		}
	})
	return func() { cancel(); logging.Wait() }
}
