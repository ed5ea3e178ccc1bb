package hub

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/proto/mysql/mysqlwire"
	"github.com/faultproxy/faultproxy/internal/proto/postgres/pgwire"
	"github.com/faultproxy/faultproxy/internal/protocols"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// speaker starts an upstream that counts its requests, and sends one of a given size through a link.
type speaker struct {
	upstream func(t *testing.T, got *atomic.Int64) (url string)
	ask      func(t *testing.T, addr string, size int) (succeeded bool)
}

func webSpeaker(scheme string) speaker {
	return speaker{
		upstream: func(t *testing.T, got *atomic.Int64) string {
			return scheme + "://" + serveWeb(t, nil, func(_ http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				got.Add(1)
			})
		},
		ask: func(_ *testing.T, addr string, size int) bool {
			transport := &http.Transport{DisableKeepAlives: true, Protocols: new(http.Protocols)}
			transport.Protocols.SetUnencryptedHTTP2(scheme == "h2c")
			transport.Protocols.SetHTTP1(scheme == "http")
			reply, err := (&http.Client{Transport: transport, Timeout: testTimeout}).Post("http://"+addr, "", strings.NewReader(strings.Repeat("x", size)))
			return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
		},
	}
}

// rawSpeaker is for a protocol whose requests here each end in a dot and then tail, and have no other dot.
func rawSpeaker(scheme string, request func(value string) string, tail, greeting, reply string) speaker {
	return speaker{
		upstream: func(t *testing.T, got *atomic.Int64) string {
			listener := listen(t)
			go func() {
				conn, err := listener.Accept()
				if err != nil {
					return
				}
				defer conn.Close()
				in := bufio.NewReader(conn)
				if scheme != "mysql" { // whose server speaks first
					_, _ = in.Peek(1)
				}
				_, _ = io.WriteString(conn, greeting)
				for {
					if _, err := in.ReadString('.'); err != nil {
						return
					}
					got.Add(1)
					_, _ = io.WriteString(conn, reply)
				}
			}()
			return scheme + "://" + listener.Addr().String()
		},
		ask: func(t *testing.T, addr string, size int) bool {
			client, answer := dialPeer(t, addr), make([]byte, len(greeting+reply))
			client.send(request(strings.Repeat("x", size)+".") + tail)
			_, err := io.ReadFull(client, answer)
			return err == nil && string(answer) == greeting+reply
		},
	}
}

const (
	pgReady = "Z\x00\x00\x00\x05I"
	mysqlOK = "\x00\x00\x00\x02\x00\x00\x00"
)

var speakers = map[string]speaker{
	"http": webSpeaker("http"), "h2c": webSpeaker("h2c"),
	"redis": rawSpeaker("redis", func(value string) string {
		return fmt.Sprintf("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n%s", len(value), value)
	}, "\r\n", "", "+OK\r\n"),
	"mysql": rawSpeaker("mysql", func(value string) string {
		return string(mysqlwire.Packet(1, "\x00\x02"+strings.Repeat("\x00", 32))) + string(mysqlwire.Packet(0, "\x03DO "+value))
	}, "", string(mysqlwire.Packet(0, "\x0a8\x00idid-salt-12\x00\x00\x02\x08\x02\x00\x00\x00"))+string(mysqlwire.Packet(2, mysqlOK)), string(mysqlwire.Packet(1, mysqlOK))),
	"postgres": rawSpeaker("postgres", func(value string) string {
		return "\x00\x00\x00\x08\x00\x03\x00\x00" + string(pgwire.Query("SELECT "+value))
	}, "", pgReady, "C\x00\x00\x00\x0dSELECT 1\x00"+pgReady),
}

func TestEveryRequestKindDoesTheSameOnEveryProtocol(t *testing.T) {
	t.Parallel()
	type outcome struct {
		succeeded       bool
		forwarded, hits int
		end             journal.End
	}
	rows := []struct {
		fault string
		size  int
		want  outcome
	}{
		{"delay: 1ms", 1, outcome{true, 1, 1, journal.Done}},
		{"hang: 10ms", 1, outcome{false, 0, 1, journal.Cut}},
		{"reset: true", 1, outcome{false, 0, 1, journal.Reset}},
		{"drop_reply: true", 1, outcome{false, 1, 1, journal.Cut}},
		{"duplicate: true", 1, outcome{true, 2, 1, journal.Done}},
		{"duplicate: true", 3 * toxics.MaxHeldBody, outcome{true, 1, 0, journal.Done}},
	}
	for _, kind := range toxics.Kinds {
		assert.True(t, kind.Level != toxics.Request || strings.Contains(fmt.Sprint(rows), "{"+kind.Name+":"), "%s has no row", kind.Name)
	}
	for _, protocol := range protocols.All() {
		if protocol.TLS || !protocol.Takes(toxics.Request) {
			continue
		}
		speaker, known := speakers[protocol.Name]
		require.True(t, known, "add %s to speakers", protocol.Name)
		for _, row := range rows {
			if fault := decode[toxics.Fault](t, "{link: api, "+row.fault+"}"); fault.Fits(protocol.Protocol) != nil {
				continue
			}
			t.Run(fmt.Sprint(protocol.Name, " ", row.fault, " ", row.size), func(t *testing.T) {
				var got atomic.Int64
				r := openRig(t, 1, "{upstream: '"+speaker.upstream(t, &got)+"'}")
				id := r.inject(row.fault)
				succeeded := speaker.ask(t, r.addr, row.size)
				e := r.ended(0)
				assert.Equal(t, row.want, outcome{succeeded, e.Forwarded, r.hits(id), e.End})
				eventually(t, "the upstream has what the journal says", func() bool { return got.Load() == int64(e.Forwarded) })
				assert.Len(t, e.Faults, row.want.hits)
				assert.True(t, row.want.hits > 0 || e.Note != "", "a fault that was left out says so")
			})
		}
	}
}
