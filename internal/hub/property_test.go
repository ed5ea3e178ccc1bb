package hub

import (
	"flag"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/faultproxy/faultproxy/internal/toxics"
)

// harmless faults slow a stream or hold it, and lose nothing.
var harmless = map[string][]string{"tcp": streamFaults(), "http": append(streamFaults(), "delay: 1ms", "delay: 1h")}

func streamFaults() (faults []string) {
	for _, start := range []string{
		"latency: {latency: 1ms, jitter: 1ms", "latency: {latency: 1h", "bandwidth: {rate: 0", "bandwidth: {rate: 5MB/s",
		"slicer: {average_size: 300B, size_variation: 300B, delay: 10us", "slow_close: {delay: 1h", "limit_data: {bytes: 1GB",
	} {
		faults = append(faults, start+"}", start+", stream: upstream}")
	}
	return append(faults, "blackhole: true", "blackhole: {stream: upstream}", "blackhole: {stream: downstream}")
}

// changes lists what a fault can be turned into in place: others of its kind, on all traffic or on a part.
func changes(protocol string, kind string) (faults []string) {
	for _, fault := range harmless[protocol] {
		if strings.HasPrefix(fault, kind+":") {
			faults = append(faults, fault, fault+", probability: 0.5", fault+", probability: 0")
		}
	}
	return faults
}

// liveHeap is the memory in use. The second collection empties the pools.
func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// heapSlack is room for the journal's entries and rapid's draws, and is less than one large send.
const heapSlack = 256 << 10

// flow is one direction of a connection. It sends what it is told to, and keeps what arrives.
type flow struct {
	sent    string
	outbox  chan string
	resume  chan struct{} // a stalled reader waits for this
	arrived chan string
}

func startFlow(from, to *peer, stalled bool) *flow {
	f := &flow{outbox: make(chan string, 1000), resume: make(chan struct{}), arrived: make(chan string, 1)}
	go func() {
		for text := range f.outbox {
			_, _ = io.WriteString(from, text) // a failure shows in what arrives
		}
		_ = from.CloseWrite()
	}()
	go func() {
		if stalled {
			<-f.resume
		}
		got, err := io.ReadAll(to)
		if err != nil {
			got = fmt.Append(got, err)
		}
		f.arrived <- string(got)
	}()
	return f
}

func (f *flow) send(text string) {
	f.sent += text
	f.outbox <- text
}

func (f *flow) finish() {
	close(f.outbox)
	close(f.resume)
}

// conversation is an upload and a download at once, each valid as HTTP.
type conversation struct {
	client, server *peer
	up, down       *flow
	aborted        bool
}

// Not parallel, since it counts the goroutines, descriptors and memory of the whole process.
func TestStreamsSurviveAnyChangeOfHarmlessFaults(t *testing.T) {
	for name, value := range map[string]int{"rapid.seed": 1, "rapid.checks": 60} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			require.NoError(t, f.Value.Set(strconv.Itoa(value)))
		}
	}
	require.NoError(t, flag.Set("rapid.nofailfile", "true"))
	rapid.Check(t, func(t *rapid.T) {
		protocol := rapid.SampledFrom([]string{"tcp", "http"}).Draw(t, "protocol")
		r := newRig(t, protocol)
		goroutines, descriptors, heap := runtime.NumGoroutine(), openDescriptors(t), liveHeap()

		var all []*conversation
		for range rapid.IntRange(1, 4).Draw(t, "connections") {
			c := new(conversation)
			c.client, c.server = r.connect()
			c.client.tell(c.server, "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n")
			all = append(all, c)
		}
		for _, c := range all {
			c.up, c.down = startFlow(c.client, c.server, false), startFlow(c.server, c.client, rapid.Bool().Draw(t, "stalled"))
		}
		faults := disturb(t, r, protocol, all)
		for _, c := range all {
			c.up.finish()
			c.down.finish()
		}
		r.clear(rapid.Permutation(faults).Draw(t, "order of clearing")...)

		for _, c := range all {
			for _, f := range []*flow{c.up, c.down} {
				got := <-f.arrived
				require.True(t, c.aborted || got == f.sent, "sent %d bytes, got %d ending in %q", len(f.sent), len(got), got[max(len(got)-60, 0):])
				f.sent = ""
			}
			_, _ = c.client.Close(), c.server.Close()
		}
		r.awaitIdle()
		eventually(t, "goroutines and descriptors are back", func() bool {
			return runtime.NumGoroutine() <= goroutines && openDescriptors(t) <= descriptors
		})
		eventually(t, "memory is back", func() bool { return liveHeap() <= heap+heapSlack })
	})
}

// disturb sends traffic while it adds, changes and clears faults, and returns those still in place.
func disturb(t *rapid.T, r *rig, protocol string, all []*conversation) (faults []string) {
	for step := range rapid.IntRange(10, 60).Draw(t, "steps") {
		c := all[rapid.IntRange(0, len(all)-1).Draw(t, "connection")]
		switch action := rapid.SampledFrom([]string{"send", "inject", "change", "clear", "send", "send", "pause", "abort"}).Draw(t, "action"); {
		case action == "send":
			body := noise(byte(step), rapid.SampledFrom([]int{1, 3000, 70_000, 400_000}).Draw(t, "size"))
			// Each send ends the open upload and starts another, which request faults may pick.
			c.up.send(fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\nPOST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n", len(body), body))
			if c.down.sent == "" {
				c.down.send("HTTP/1.1 200 OK\r\n\r\n")
			}
			c.down.send(body)
		case action == "inject":
			faults = append(faults, r.inject(rapid.SampledFrom(harmless[protocol]).Draw(t, "fault")))
		case action == "change" && len(faults) > 0:
			id := rapid.SampledFrom(faults).Draw(t, "which")
			old, err := r.hub.Fault(id)
			require.NoError(t, err)
			changed := decode[toxics.Fault](t, "{link: api, "+rapid.SampledFrom(changes(protocol, old.Fault.Kind.Name)).Draw(t, "change")+"}")
			r.promptly(func() { _, err = r.hub.Replace(id, changed) })
			require.NoError(t, err)
		case action == "clear" && len(faults) > 0:
			i := rapid.IntRange(0, len(faults)-1).Draw(t, "which")
			r.clear(faults[i])
			faults = slices.Delete(faults, i, i+1)
		case action == "pause":
			time.Sleep(time.Millisecond)
		case action == "abort" && c != all[0]:
			c.client.abort()
			c.aborted = true
		}
	}
	return faults
}
