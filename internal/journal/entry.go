// Package journal records what crossed each link, which fault fired, and how
// each exchange ended. It keeps no bodies, and masks credentials as it is read.
package journal

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/secret"
)

// End is how an exchange finished. It is empty while the exchange is open.
type End string

// The ways in which an exchange ends.
const (
	Done           End = "done"
	ClientLeft     End = "client_left"
	UpstreamClosed End = "upstream_closed"
	UpstreamReset  End = "upstream_reset"
	Unreachable    End = "unreachable"
	Cut            End = "cut"   // closed by the link
	Reset          End = "reset" // reset by the link
)

// SQL is the method of a Postgres statement, whose target is its text without values.
const SQL = "SQL"

// OK is the code of a call that a database or a gRPC server carried out.
const OK = "OK"

// Entry is one request, or one connection where there are no requests to tell of.
type Entry struct {
	Seq     uint64    `json:"seq"`
	Link    string    `json:"link"`
	Conn    uint64    `json:"conn"`
	Start   time.Time `json:"start"`
	Seconds float64   `json:"seconds"`
	End     End       `json:"end,omitempty"`

	Method       string      `json:"method,omitempty"` // empty for a connection
	Target       string      `json:"target,omitempty"`
	Header       http.Header `json:"headers,omitempty"`
	BodySum      uint32      `json:"body_sum,omitempty"` // tells a repeated body from a new one; keyed, so it reveals nothing
	Forwarded    int         `json:"forwarded"`          // times that the upstream was sent it
	Status       int         `json:"status,omitempty"`   // as the client saw it
	Upstream     int         `json:"upstream_status,omitempty"`
	Code         string      `json:"code,omitempty"` // OK, or the gRPC status, SQLSTATE or Redis error that the client saw
	UpstreamCode string      `json:"upstream_code,omitempty"`
	Uncommitted  bool        `json:"-"` // see MarkUncommitted
	ReplyType    string      `json:"reply_type,omitempty"`
	ReplyJSON    bool        `json:"reply_json,omitempty"`  // the reply's body starts like JSON
	RetryAfter   int         `json:"retry_after,omitempty"` // seconds, as the client was told
	BodyKeyed    bool        `json:"body_keyed,omitempty"`  // the request's body names an idempotency key
	BytesUp      int64       `json:"bytes_up"`
	BytesDown    int64       `json:"bytes_down"`
	Faults       []string    `json:"faults,omitempty"`
	Note         string      `json:"note,omitempty"`
	RawHeaders   string      `json:"-"` // header lines as sent; parsed into Header only when read
}

// IsRequest tells a request from a connection.
func (e Entry) IsRequest() bool { return e.Method != "" }

// Failed reports an exchange that ended badly, or with an error status.
func (e Entry) Failed() bool {
	return e.End != "" && e.End != Done || e.Status >= http.StatusBadRequest || e.Code != "" && e.Code != OK
}

// Duration is how long the exchange took, or has been open.
func (e Entry) Duration() time.Duration { return time.Duration(e.Seconds * float64(time.Second)) }

// Call names the exchange, as in "GET /peers".
func (e Entry) Call() string {
	if !e.IsRequest() {
		return "connection"
	}
	return strings.TrimSpace(e.Method + " " + e.Target)
}

var endWords = map[End]string{
	"": "still open", Done: "done", ClientLeft: "the client left", UpstreamClosed: "the upstream closed",
	UpstreamReset: "the upstream reset", Unreachable: "upstream unreachable", Cut: "closed by the link", Reset: "reset by the link",
}

// Outcome says in words how the exchange went.
func (e Entry) Outcome() string {
	var parts []string
	if e.Code != "" {
		parts = append(parts, e.Code)
	} else if e.Status != 0 {
		parts = append(parts, strconv.Itoa(e.Status))
	}
	if e.End != Done || parts == nil {
		parts = append(parts, endWords[e.End])
	}
	return strings.Join(parts, ", ")
}

func (e Entry) String() string {
	text := fmt.Sprintf("%s %s -> %s (%s)", e.Link, e.Call(), e.Outcome(), e.Duration().Round(100*time.Microsecond))
	if len(e.Faults) > 0 {
		text += " [" + strings.Join(e.Faults, ", ") + "]"
	}
	if e.Note != "" {
		text += ": " + e.Note
	}
	return text
}

// shown returns the entry as readers may see it.
func (e Entry) shown() Entry {
	if e.End == "" {
		e.Seconds = time.Since(e.Start).Seconds()
	}
	if e.Method != SQL {
		e.Target = secret.InURLs(e.Target)
	}
	e.Note = secret.InURLs(e.Note)
	e.Header = e.parseHeaders(secret.Header)
	e.RawHeaders = ""
	return e
}

func (e Entry) parseHeaders(show func(name, value string) string) http.Header {
	var header http.Header
	for line := range strings.Lines(e.RawHeaders) {
		// A folded line has no name to judge it by, so it is left out.
		if name, value, ok := strings.Cut(line, ":"); ok && line[0] != ' ' && line[0] != '\t' {
			if header == nil {
				header = http.Header{}
			}
			header.Add(name, show(name, strings.TrimSpace(value)))
		}
	}
	return header
}

// InScope reports whether a W3C baggage header has faultproxy=scope.
func InScope(header http.Header, scope string) bool {
	for _, line := range header["Baggage"] {
		for member := range strings.SplitSeq(line, ",") {
			member, _, _ = strings.Cut(member, ";")
			key, value, _ := strings.Cut(member, "=")
			if value, _ = url.PathUnescape(strings.TrimSpace(value)); strings.TrimSpace(key) == "faultproxy" && value == scope {
				return true
			}
		}
	}
	return false
}
