// Package journal records what crossed each link.
// It keeps no bodies. Its entries are exact until Shown masks them.
package journal

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/hosts"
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

// SQL is the method of a statement, whose target is its text without values.
const SQL = "SQL"

// OK is the code of a call that a database or a gRPC server carried out.
const OK = "OK"

// Entry is one request, or one connection where there are no requests to tell of.
type Entry struct {
	Seq     uint64    `json:"seq"`
	Server  string    `json:"server,omitempty"` // among several
	Link    string    `json:"link"`
	From    string    `json:"from,omitempty"` // the captured service or program
	To      string    `json:"to,omitempty"`   // and the destination that it asked for
	Conn    uint64    `json:"conn"`
	Start   time.Time `json:"start"`
	Seconds float64   `json:"seconds"`
	End     End       `json:"end,omitempty"`

	Method     string      `json:"method,omitempty"` // empty for a connection
	Target     string      `json:"target,omitempty"`
	Others     []string    `json:"others,omitempty"` // a command's other keys, or the statement that an EXECUTE runs
	Exact      string      `json:"-"`                // the target with the values that are never shown, if it has any
	HTTP2      bool        `json:"http2,omitempty"`
	Header     http.Header `json:"headers,omitempty"`
	RawHeaders string      `json:"-"`                    // header lines as sent; parsed into Header only when read
	BodySum    uint32      `json:"body_sum,omitempty"`   // tells repeated content from new; keyed, so it reveals nothing
	Digests    []string    `json:"digests,omitempty"`    // keyed sums of the parts of its body that a check is about
	BodyKeyed  bool        `json:"body_keyed,omitempty"` // the request's body has an idempotency key
	BodyKey    uint64      `json:"-"`                    // and this is its sum

	Forwarded     int    `json:"forwarded"`         // times that the upstream was sent it
	Stopped       bool   `json:"stopped,omitempty"` // a fault keeps it from the upstream for good
	Status        int    `json:"status,omitempty"`  // as the client saw it
	Upstream      int    `json:"upstream_status,omitempty"`
	Code          string `json:"code,omitempty"` // OK, or the gRPC status, SQLSTATE or Redis error that the client saw
	UpstreamCode  string `json:"upstream_code,omitempty"`
	RepeatStatus  int    `json:"repeat_status,omitempty"` // the upstream's answer to a duplicate
	RepeatCode    string `json:"repeat_code,omitempty"`
	Effect        Effect `json:"effect,omitempty"` // set where the reply alone does not tell, as in a transaction
	Parts         []Part `json:"parts,omitempty"`
	Nested        bool   `json:"nested,omitempty"`     // it holds statements that the link cannot tell apart
	ToSignIn      bool   `json:"to_sign_in,omitempty"` // the reply redirects to a page for signing in
	ReplyType     string `json:"reply_type,omitempty"`
	ReplyJSON     bool   `json:"reply_json,omitempty"`     // the reply's body starts like JSON
	ReplyMarkup   bool   `json:"reply_markup,omitempty"`   // or like XML or HTML
	RetryAfter    int    `json:"retry_after,omitempty"`    // seconds, as the client was told
	NamesUpstream bool   `json:"names_upstream,omitempty"` // the reply gave the client an address that leads round the link

	BytesUp   int64    `json:"bytes_up"`
	BytesDown int64    `json:"bytes_down"`
	Faults    []string `json:"faults,omitempty"`
	Note      string   `json:"note,omitempty"`

	// Shown sets these.
	Masked    bool   `json:"masked,omitempty"`
	TargetSum string `json:"target_sum,omitempty"` // of a target that was masked
	KeySum    string `json:"key_sum,omitempty"`    // of the idempotency key
}

// size is how much of the journal's limit in bytes the entry takes.
func (e *Entry) size() int {
	const overhead = 32
	size := len(e.RawHeaders) + len(e.Target) + len(e.Exact)
	for _, other := range e.Others {
		size += len(other) + overhead
	}
	for _, part := range e.Parts {
		size += len(part.Text) + overhead
	}
	return size
}

// snapshot copies an entry that is still being written. The journal's lock is held.
func (e *Entry) snapshot() Entry {
	copied := *e
	copied.Parts = slices.Clone(e.Parts)
	return copied
}

// IsOn reports whether the entry crossed a link, which may be given as a pattern for captured destinations.
func (e *Entry) IsOn(link string) bool { return e.Link == link || hosts.Covers(link, e.To) }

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
	text := fmt.Sprintf("%s %s -> %s (%s)", strings.TrimSpace(e.Server+" "+e.Link), e.Call(), e.Outcome(), e.Duration().Round(100*time.Microsecond))
	if len(e.Faults) > 0 {
		text += " [" + strings.Join(e.Faults, ", ") + "]"
	}
	if e.Note != "" {
		text += ": " + e.Note
	}
	return text
}

// completed fills in what the data path leaves to readers.
func (e Entry) completed() Entry {
	if e.End == "" {
		e.Seconds = time.Since(e.Start).Seconds()
	}
	e.Header, e.RawHeaders = e.parseHeaders(), ""
	return e
}

func (e Entry) parseHeaders() http.Header {
	var header http.Header
	for line := range strings.Lines(e.RawHeaders) {
		// A folded line has no name to judge it by, so it is left out.
		if name, value, ok := strings.Cut(line, ":"); ok && line[0] != ' ' && line[0] != '\t' {
			if header == nil {
				header = http.Header{}
			}
			header.Add(name, strings.TrimSpace(value))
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
			value, _ = url.PathUnescape(strings.TrimSpace(value))
			if strings.TrimSpace(key) == "faultproxy" && value == scope {
				return true
			}
		}
	}
	return false
}
