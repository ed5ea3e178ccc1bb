package web

import (
	"bytes"
	"hash/maphash"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/faultproxy/faultproxy/internal/journal"
)

var bodySeed = maphash.MakeSeed()

// BodyNotes is what the journal keeps of a request's body.
type BodyNotes struct {
	size int64
	sum  maphash.Hash
	key  uint64 // the sum of its idempotency key, or 0
}

// See takes in the next piece.
func (n *BodyNotes) See(data []byte) {
	if n.size == 0 {
		n.sum.SetSeed(bodySeed)
		n.key = keyIn(data)
	}
	n.size += int64(len(data))
	_, _ = n.sum.Write(data)
}

// Write puts the notes in an entry.
func (n *BodyNotes) Write(e *journal.Entry) {
	if n.size > 0 {
		e.BytesUp, e.BodySum, e.BodyKeyed, e.BodyKey = n.size, uint32(n.sum.Sum64()), n.key != 0, n.key
	}
}

// keyField is the name of a field such as idempotency_key or clientToken and its whole value, in JSON, a form, XML or a multipart body.
var keyField = regexp.MustCompile(`([iI]dempoten[\w-]*|[cC]lient_?[Tt]oken)` +
	`(?:["']\s*:\s*("(?:[^"\\]|\\.)*"|'[^']*'|\{[^}]*\}|\[[^\]]*\]|[^\s,}"'{\[]*)|=([^&\s]*)|>([^<]*)|"\r\n\r\n([^\r]*))`)

// keyIn returns the sum of the idempotency keys in a body that has one near its start, or 0.
// All count, since any one may be a parent's, and the same for many requests.
func keyIn(body []byte) uint64 {
	start := body[:min(len(body), 4<<10)]
	if !bytes.Contains(start, []byte("dempoten")) && !bytes.Contains(start, []byte("lientToken")) && !bytes.Contains(start, []byte("lient_token")) {
		return 0
	}
	var keys []string
	for _, field := range keyField.FindAllSubmatch(body, -1) {
		if value := string(bytes.Join(field[2:], nil)); journal.NamesKey(string(field[1])) && journal.CanBeKey(value) {
			keys = append(keys, value)
		}
	}
	if keys == nil {
		return 0
	}
	slices.Sort(keys)
	return maphash.String(bodySeed, strings.Join(keys, "\n"))
}

var signInPage = regexp.MustCompile(`(?im)^location: *\S*(log[-_]?in|sign[-_]?in|/sso|/oauth|/auth)`)

// ReplyNotes is what the journal keeps of a reply.
type ReplyNotes struct {
	size     int64
	first    byte
	toSignIn bool

	own           *ownURLs // nil unless the body is to be searched
	namesUpstream bool
	unfinished    []byte // the end of the last piece, where a URL may begin
	joined        []byte // that and the next piece; kept for its memory
}

// ReplyNotes starts the notes of a reply with this head.
func (c Conn) ReplyNotes(status int, head []byte, contentType string) ReplyNotes {
	own, notes := c.own, ReplyNotes{toSignIn: status/100 == 3 && signInPage.Match(head)}
	if c.RewritesURLs() {
		return notes
	}
	notes.namesUpstream = own.in(head)
	if isText(contentType) {
		notes.own = own
	}
	return notes
}

// See takes in the next piece of the body.
func (n *ReplyNotes) See(data []byte) {
	if n.size == 0 && len(data) > 0 {
		n.first = data[0]
	}
	n.size += int64(len(data))
	if n.own == nil || n.namesUpstream {
		return
	}
	if len(n.unfinished) > 0 {
		n.joined = append(append(n.joined[:0], n.unfinished...), data...)
		data = n.joined
	}
	ready := len(data) - n.own.unfinished(data)
	n.namesUpstream, n.unfinished = n.own.in(data[:ready]), bytes.Clone(data[ready:])
}

// Write puts the notes in an entry.
func (n *ReplyNotes) Write(e *journal.Entry) {
	e.BytesDown, e.ReplyJSON, e.ReplyMarkup = n.size, n.first == '{' || n.first == '[', n.first == '<'
	e.NamesUpstream, e.ToSignIn = n.namesUpstream || n.own.in(n.unfinished), n.toSignIn
}

// RetryAfter is that header in seconds, or 0.
func RetryAfter(header http.Header) int { return WholeSeconds(header.Get("Retry-After")) }

// WholeSeconds takes a date as none.
func WholeSeconds(text string) (seconds int) {
	if text != "" {
		seconds, _ = strconv.Atoi(text)
	}
	return seconds
}

// Size is how much of the body has come.
func (n *BodyNotes) Size() int64 { return n.size }
