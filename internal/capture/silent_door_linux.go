//go:build linux && (amd64 || arm64) && !portable

package capture

import (
	"net/netip"
	"time"

	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
	"github.com/faultproxy/faultproxy/internal/wait"
)

// longestConnect is more than the kernel takes to give up on an unanswered SYN.
const longestConnect = 3 * time.Minute

// openSilentDoor leaves connections unanswered until a fault is cleared. It then lets in those that still wait, and closes.
func (c *Capture) openSilentDoor(d *door, key doorKey, fault *toxics.Active) error {
	ds := &c.trap.doors
	listener, err := relay.Listen(relay.Address(netip.AddrPortFrom(ds.number(d), 0).String()))
	if err != nil {
		return err
	}
	d.address = d.asked.with(netip.MustParseAddrPort(listener.Addr()))
	if err := listener.Ignore(); err != nil {
		listener.Close()
		return err
	}
	c.run(func() {
		defer listener.Close()
		select {
		case <-fault.Cleared():
		case <-c.ctx.Done():
			return
		}
		_ = listener.Serve(d.accept)
		for end := time.Now().Add(longestConnect); !ds.retire(key, time.Now().After(end)); {
			if !wait.Sleep(c.ctx, time.Second) {
				return
			}
		}
	}, func() {})
	return nil
}

// retire takes a door out of use, unless a connection may yet come to it.
func (ds *doors) retire(key doorKey, allGaveUp bool) bool {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	d := ds.byKey[key]
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.admitted) > 0 && !allGaveUp {
		return false
	}
	delete(ds.byKey, key)
	return true
}
