//go:build linux && (amd64 || arm64) && !portable

package capture

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/faultproxy/faultproxy/internal/capture/seccomp"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/relay"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// door is the address that takes the place of one destination, for one caller. It takes only connections that were admitted.
type door struct {
	asked, address sockaddr

	mu       sync.Mutex
	admitted []*hub.Entrance
}

func (d *door) withdraw(e *hub.Entrance) {
	d.mu.Lock()
	waiting := slices.Contains(d.admitted, e)
	d.admitted = slices.DeleteFunc(d.admitted, func(other *hub.Entrance) bool { return other == e })
	d.mu.Unlock()
	if waiting {
		e.Cancel()
	}
}

func (d *door) accept(client relay.Stream) {
	var e *hub.Entrance
	d.mu.Lock()
	if len(d.admitted) > 0 {
		e, d.admitted = d.admitted[0], d.admitted[1:]
	}
	d.mu.Unlock()
	if e == nil {
		relay.Abort(client)
	} else {
		e.Accept(client, nil)
	}
}

// doors has one listener for all of TCP. Every address in 127/8 is loopback, so the one that was called tells the door.
type doors struct {
	mu        sync.Mutex
	port      uint16
	byKey     map[doorKey]*door
	byAddress map[string]*door
	numbered  []*door
}

type doorKey struct {
	from, asked string
	user        int
	silence     *toxics.FaultState
}

const firstDoor = 127<<24 | 64<<16 // 127.64.0.0

// behind returns the address that a door's was put in place of, for a program that calls it again. Any other stays as it is.
func (ds *doors) behind(address sockaddr) sockaddr {
	ds.mu.Lock()
	defer ds.mu.Unlock()
	if d := ds.byAddress[string(address)]; d != nil {
		return d.asked
	}
	return address
}

func (ds *doors) cancelAll() {
	for _, d := range ds.byKey {
		for _, e := range d.admitted {
			e.Cancel()
		}
	}
}

// doorFor returns the door by which the next connection will go to an entrance.
func (c *Capture) doorFor(from string, asked sockaddr, e *hub.Entrance, caller seccomp.Process) (_ *door, err error) {
	ds, key := &c.trap.doors, doorKey{from: from, asked: string(asked), user: caller.User}
	ds.mu.Lock()
	defer ds.mu.Unlock()
	if e.Silence != nil {
		key.silence = e.Silence.FaultState
	}
	d := ds.byKey[key]
	if d == nil {
		d = &door{asked: asked}
		switch {
		case asked.path() != "":
			err = c.openUnixDoor(d, caller.User)
		case e.Silence != nil:
			err = c.openSilentDoor(d, key, e.Silence)
		default:
			err = c.openTCPDoor(d)
		}
		if err != nil {
			return nil, err
		}
		if ds.byKey == nil {
			ds.byKey, ds.byAddress = map[doorKey]*door{}, map[string]*door{}
		}
		ds.byKey[key], ds.byAddress[string(d.address)] = d, d
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.admitted = append(d.admitted, e)
	return d, nil
}

func (c *Capture) openTCPDoor(d *door) error {
	ds := &c.trap.doors
	if ds.port == 0 {
		config := net.ListenConfig{KeepAlive: -1, Control: func(_, _ string, raw syscall.RawConn) (err error) {
			_ = raw.Control(func(fd uintptr) { err = unix.BindToDevice(int(fd), "lo") })
			return err
		}}
		config.SetMultipathTCP(false)
		listener, err := config.Listen(context.Background(), "tcp4", "0.0.0.0:0")
		if err != nil {
			return err
		}
		ds.port = listener.Addr().(*net.TCPAddr).AddrPort().Port()
		c.acceptFrom(listener, ds.route)
	}
	d.address = d.asked.with(netip.AddrPortFrom(ds.number(d), ds.port))
	return nil
}

// number gives a door an address that no other will have. The lock is held.
func (ds *doors) number(d *door) netip.Addr {
	number := binary.BigEndian.AppendUint32(nil, uint32(firstDoor+len(ds.numbered)))
	ds.numbered = append(ds.numbered, d)
	return netip.AddrFrom4([4]byte(number))
}

func (ds *doors) route(client relay.Stream) {
	number, d := binary.BigEndian.Uint32(client.LocalAddr().(*net.TCPAddr).IP.To4())-firstDoor, new(door)
	ds.mu.Lock()
	if number < uint32(len(ds.numbered)) {
		d = ds.numbered[number]
	}
	ds.mu.Unlock()
	d.accept(client)
}

// openUnixDoor listens on an abstract name that is as long as the address which it may have to overwrite.
func (c *Capture) openUnixDoor(d *door, user int) (err error) {
	const familyAndZero = 3
	size := min(len(d.asked), unix.SizeofSockaddrUnix) - familyAndZero
	var listener net.Listener
	for tries := 0; listener == nil && tries < 20; tries++ {
		name := strings.Repeat(rand.Text(), 5)[:size]
		d.address = slices.Concat(d.asked[:2], []byte{0}, []byte(name))
		listener, err = net.Listen("unix", "@"+name)
	}
	if err != nil {
		return err
	}
	c.acceptFrom(listener, func(client relay.Stream) {
		if peer := peerUser(client); peer == user || peer == os.Geteuid() {
			d.accept(client)
		} else {
			_ = client.Close()
		}
	})
	return nil
}

func peerUser(client relay.Stream) (user int) {
	user = -1
	raw, _ := client.SyscallConn() // it fails only for a nil connection
	_ = raw.Control(func(fd uintptr) {
		if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			user = int(peer.Uid)
		}
	})
	return user
}
