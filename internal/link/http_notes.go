package link

import (
	"bytes"
	"hash/maphash"
	"net/http"
	"regexp"
	"strconv"

	"github.com/faultproxy/faultproxy/internal/journal"
)

var bodySeed = maphash.MakeSeed()

// bodyNotes is what the journal keeps of a request's body.
type bodyNotes struct {
	size int64
	sum  maphash.Hash
	key  uint64 // the sum of its idempotency key, or 0
}

func (n *bodyNotes) see(data []byte) {
	if n.size == 0 {
		n.sum.SetSeed(bodySeed)
		n.key = keyIn(data)
	}
	n.size += int64(len(data))
	_, _ = n.sum.Write(data)
}

func (n *bodyNotes) write(e *journal.Entry) {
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

// replyNotes is what the journal keeps of a reply.
type replyNotes struct {
	size  int64
	first byte

	own           *ownURLs // nil unless the body is to be searched
	namesUpstream bool
	unfinished    []byte // the end of the last piece, where a URL may begin
}

// replyNotes starts the notes of a reply with this head.
func (c *conn) replyNotes(head []byte, contentType string) replyNotes {
	own := c.route.ownURLs
	if own.rewrites() {
		return replyNotes{}
	}
	notes := replyNotes{namesUpstream: own.in(head)}
	if isText(contentType) {
		notes.own = own
	}
	return notes
}

func (n *replyNotes) see(data []byte) {
	if n.size == 0 && len(data) > 0 {
		n.first = data[0]
	}
	n.size += int64(len(data))
	if n.own == nil || n.namesUpstream {
		return
	}
	if len(n.unfinished) > 0 {
		data = append(n.unfinished, data...)
	}
	ready := len(data) - n.own.unfinished(data)
	n.namesUpstream, n.unfinished = n.own.in(data[:ready]), bytes.Clone(data[ready:])
}

func (n *replyNotes) write(e *journal.Entry) {
	e.BytesDown, e.ReplyJSON = n.size, n.first == '{' || n.first == '['
	e.NamesUpstream = n.namesUpstream || n.own.in(n.unfinished)
}

func retryAfter(header http.Header) int { return wholeSeconds(header.Get("Retry-After")) }

// wholeSeconds takes a date as none.
func wholeSeconds(text string) (seconds int) {
	if text != "" {
		seconds, _ = strconv.Atoi(text)
	}
	return seconds
}
