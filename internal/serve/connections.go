package serve

import (
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"
)

// mostConnections is how many the API keeps open.
const mostConnections = 1024

// connectionLimit makes room for a new connection by closing the one that has been idle longest, so
// that idle ones lock nobody out. If every one is in a call, it turns the newcomer away.
type connectionLimit struct {
	mu        sync.Mutex
	idleSince map[net.Conn]time.Time // zero during a call
}

func (l *connectionLimit) follow(conn net.Conn, state http.ConnState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, open := l.idleSince[conn]
	switch {
	case state == http.StateNew:
		l.admit(conn)
	case state == http.StateActive && open:
		l.idleSince[conn] = time.Time{}
	case state == http.StateIdle && open:
		l.idleSince[conn] = time.Now()
	default:
		delete(l.idleSince, conn)
	}
}

func (l *connectionLimit) admit(newcomer net.Conn) {
	if l.idleSince == nil {
		l.idleSince = map[net.Conn]time.Time{}
	}
	l.idleSince[newcomer] = time.Now()
	if len(l.idleSince) <= mostConnections {
		return
	}
	longest := newcomer
	for conn, since := range l.idleSince {
		if !since.IsZero() && since.Before(l.idleSince[longest]) {
			longest = conn
		}
	}
	if longest == newcomer {
		// It is the first write, so it fits in the socket's buffer and cannot block.
		fmt.Fprintf(newcomer, "HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\nContent-Type: application/json\r\n\r\n"+
			`{"error":"the limit of %d connections to the API is reached","status":503}`, mostConnections)
	}
	delete(l.idleSince, longest)
	_ = longest.Close()
}
