// Package resp finds the boundaries of Redis messages.
// It keeps only the start of each value, whatever length a peer claims.
package resp

import (
	"bufio"
	"bytes"
	"errors"
	"hash/maphash"
	"io"
	"strconv"
)

// ErrSyntax is for bytes that are not RESP.
var ErrSyntax = errors.New("not RESP")

const (
	mostText   = 1 << 10 // that is kept of one value
	mostLength = 1 << 40 // keeps sums of lengths from overflow
)

// Reader reads one command or reply at a time: first its head, and then, with Finish, the rest.
type Reader struct {
	In *bufio.Reader

	values int64 // still to come in the current message
	unread int64 // bytes of the last value

	summing bool // the current command's values go into sum
	sum     maphash.Hash
}

// token is the start of one value. Its text lasts until the next read.
type token struct {
	kind   byte
	number int64
	text   []byte
}

func (r *Reader) line() ([]byte, error) {
	line, err := r.In.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		line = bytes.Clone(line[:min(len(line), mostText)])
		for errors.Is(err, bufio.ErrBufferFull) {
			_, err = r.In.ReadSlice('\n')
		}
	}
	for len(line) > 0 && (line[len(line)-1] == '\n' || line[len(line)-1] == '\r') {
		line = line[:len(line)-1]
	}
	return line, err
}

func (r *Reader) skipUnread() error {
	for r.unread > 0 {
		size := int(min(r.unread, 1<<30))
		if r.summing {
			data, err := r.In.Peek(min(size, max(r.In.Buffered(), 1)))
			if err != nil {
				return err
			}
			size, _ = r.sum.Write(data)
		}
		n, err := r.In.Discard(size)
		r.unread -= int64(n)
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) next() (t token, err error) {
	if err := r.skipUnread(); err != nil {
		return t, err
	}
	line, err := r.line()
	if err != nil {
		return t, err
	} else if len(line) == 0 {
		return t, ErrSyntax
	}
	t = token{kind: line[0], text: line[1:]}
	r.values--
	switch t.kind {
	case '+', '-', '_', ',', '#', '(':
		return t, nil
	case ':':
		t.number, _ = strconv.ParseInt(string(t.text), 10, 64) // only a small one is ever read
		return t, nil
	}
	t.number, err = strconv.ParseInt(string(t.text), 10, 64)
	if err != nil || t.number > mostLength || r.values > mostLength {
		return t, ErrSyntax
	}
	switch size := max(t.number, 0); t.kind {
	case '*', '~', '>':
		r.values += size
	case '%':
		r.values += 2 * size
	case '|': // attributes come before the value that they describe
		r.values += 2*size + 1
	case '$', '=', '!':
		if t.number >= 0 {
			r.unread = size + 2
		}
		t.text, err = r.In.Peek(int(min(size, mostText)))
	default:
		err = ErrSyntax
	}
	return t, err
}

// Finish reads to the end of the current message.
func (r *Reader) Finish() error {
	for r.values > 0 {
		if _, err := r.next(); err != nil {
			return early(err)
		}
	}
	return early(r.skipUnread())
}

func early(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// Reply is the head of what a server sent.
type Reply struct {
	Error  string // its first word, if it is an error
	Push   bool   // RESP3 says that it answers no command
	Queued bool   // the command will run at EXEC
	Null   bool
	// Event is the first word of a list that looks like pub/sub's, such as message or subscribe.
	Event string
	// Subscriptions is how many a confirmation leaves: of channels and patterns together, or of shards.
	Subscriptions int64
}

// Reply reads the head of a reply.
func (r *Reader) Reply() (Reply, error) { return r.reply(true) }

// ReplyToExec is Reply that leaves a list whole, for Results.
func (r *Reader) ReplyToExec() (Reply, error) { return r.reply(false) }

func (r *Reader) reply(listMayBeEvent bool) (reply Reply, err error) {
	r.values = 1
	first, err := r.next()
	if err != nil {
		return reply, err
	}
	reply = Reply{Error: first.errorCode(), Push: first.kind == '>', Null: first.kind == '_' || (first.kind == '*' || first.kind == '$') && first.number < 0}
	reply.Queued = first.kind == '+' && string(first.text) == "QUEUED"
	if (first.kind == '*' && listMayBeEvent || reply.Push) && (first.number == 3 || first.number == 4) {
		err = r.event(&reply)
	}
	return reply, err
}

func (t token) errorCode() string {
	if t.kind != '-' && t.kind != '!' {
		return ""
	}
	if code, _, _ := bytes.Cut(t.text, []byte(" ")); isWord(code) {
		return string(code)
	}
	return "ERR"
}

// Results is Finish for a list. It gives see the error of each element, or "".
func (r *Reader) Results(see func(errorCode string)) error {
	for r.values > 0 {
		after := r.values - 1
		element, err := r.next()
		code := element.errorCode()
		for err == nil && r.values > after {
			_, err = r.next()
		}
		if err != nil {
			return early(err)
		}
		see(code)
	}
	return early(r.skipUnread())
}

func (r *Reader) event(reply *Reply) error {
	word, err := r.next()
	if err != nil || word.kind != '$' || word.number > 12 {
		return err
	}
	if bytes.HasSuffix(word.text, []byte("message")) {
		reply.Event = string(word.text)
	} else if bytes.HasSuffix(word.text, []byte("subscribe")) {
		reply.Event = string(word.text)
		if _, err := r.next(); err != nil { // the channel
			return err
		}
		count, err := r.next()
		reply.Subscriptions = count.number
		return err
	}
	return nil
}

// isWord tells the name of a command or an error from text that may be anything.
func isWord(text []byte) bool {
	return len(text) > 0 && len(text) <= 32 && !bytes.ContainsFunc(text, func(r rune) bool { return (r < 'A' || r > 'Z') && r != '_' && r != '.' && r != '-' })
}
