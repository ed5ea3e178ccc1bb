package link

import (
	"bytes"
	"hash/maphash"
	"net/http"
	"strconv"

	"github.com/faultproxy/faultproxy/internal/journal"
)

const bodyTooLarge = "the body is over the 16 MiB that a fault can hold"

var bodySeed = maphash.MakeSeed()

// bodyNotes is what the journal keeps of a request's body.
type bodyNotes struct {
	size  int64
	sum   maphash.Hash
	keyed bool
}

func (n *bodyNotes) see(data []byte) {
	if n.size == 0 {
		n.sum.SetSeed(bodySeed)
		n.keyed = namesKey(data)
	}
	n.size += int64(len(data))
	_, _ = n.sum.Write(data)
}

func (n *bodyNotes) write(e *journal.Entry) {
	if n.size > 0 {
		e.BytesUp, e.BodySum, e.BodyKeyed = n.size, uint32(n.sum.Sum64()), n.keyed
	}
}

// namesKey reports whether the start of a body has a field such as idempotency_key or clientToken.
func namesKey(body []byte) bool {
	start := body[:min(len(body), 4<<10)]
	return bytes.Contains(start, []byte("dempoten")) || bytes.Contains(start, []byte("lientToken")) || bytes.Contains(start, []byte("lient_token"))
}

// replyNotes is what the journal keeps of a reply's body.
type replyNotes struct {
	size  int64
	first byte
}

func (n *replyNotes) see(data []byte) {
	if n.size == 0 && len(data) > 0 {
		n.first = data[0]
	}
	n.size += int64(len(data))
}

func (n *replyNotes) write(e *journal.Entry) {
	e.BytesDown, e.ReplyJSON = n.size, n.first == '{' || n.first == '['
}

func retryAfter(header http.Header) int { return wholeSeconds(header.Get("Retry-After")) }

// wholeSeconds takes a date as none.
func wholeSeconds(text string) (seconds int) {
	if text != "" {
		seconds, _ = strconv.Atoi(text)
	}
	return seconds
}
