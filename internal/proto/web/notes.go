package web

import (
	"bytes"
	"hash/maphash"
	"net/http"
	"regexp"
	"strconv"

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

// keyField is a field such as idempotency_key or clientToken with its value, in JSON, XML, a form or a multipart body.
var keyField = regexp.MustCompile(`(?:dempoten[\w-]*|lient_?[Tt]oken)(?:["']\s*:\s*["']?|=|>|"\r\n\r\n)([^\s"'&<,}]*)`)

// keyIn looks for an idempotency key at the start of a body, and returns its sum or 0.
func keyIn(body []byte) uint64 {
	start := body[:min(len(body), 4<<10)]
	if !bytes.Contains(start, []byte("dempoten")) && !bytes.Contains(start, []byte("lientToken")) && !bytes.Contains(start, []byte("lient_token")) {
		return 0
	}
	for _, field := range keyField.FindAllSubmatch(start, -1) {
		if journal.CanBeKey(string(field[1])) {
			return maphash.Bytes(bodySeed, field[1])
		}
	}
	return 0
}

// ReplyNotes is what the journal keeps of a reply.
type ReplyNotes struct {
	size  int64
	first byte

	own           *ownURLs // nil unless the body is to be searched
	namesUpstream bool
	unfinished    []byte // the end of the last piece, where a URL may begin
	joined        []byte // that and the next piece; kept for its memory
}

// ReplyNotes starts the notes of a reply with this head.
func (c Conn) ReplyNotes(head []byte, contentType string) ReplyNotes {
	own := c.own
	if c.RewritesURLs() {
		return ReplyNotes{}
	}
	notes := ReplyNotes{namesUpstream: own.in(head)}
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
	e.BytesDown, e.ReplyJSON = n.size, n.first == '{' || n.first == '['
	e.NamesUpstream = n.namesUpstream || n.own.in(n.unfinished)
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
