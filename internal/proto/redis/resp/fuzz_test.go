package resp

import (
	"bufio"
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/proto/framertest"
)

// framed is a message's head, and the offset at which the message ends.
type framed[T any] struct {
	head T
	end  int
}

func frame[T any](data, sizes []byte, readHead func(*Reader) (T, error)) (messages []framed[T]) {
	stream := &framertest.Stream{Data: data, Sizes: sizes}
	r := &Reader{In: bufio.NewReaderSize(stream, 2*mostText)}
	for {
		head, err := readHead(r)
		if err != nil || r.Finish() != nil {
			return messages
		}
		messages = append(messages, framed[T]{head, stream.Given - r.In.Buffered()})
	}
}

// skipValue is a second parser, strict and recursive, for the Reader to agree with.
func skipValue(data []byte) (rest []byte, whole bool) {
	line, rest, whole := bytes.Cut(data, []byte("\r\n"))
	if !whole || len(line) == 0 || bytes.ContainsAny(line, "\r\n") {
		return nil, false
	}
	if strings.IndexByte("+-:_,#(", line[0]) >= 0 {
		return rest, true
	}
	n, err := strconv.Atoi(string(line[1:]))
	if err != nil || n < -1 || n > len(rest) || len(line) > 20 {
		return nil, false
	}
	switch line[0] {
	case '$', '=', '!':
		if n < 0 {
			return rest, true
		}
		return bytes.CutPrefix(rest[n:], []byte("\r\n"))
	case '*', '~', '>':
	case '%':
		n *= 2
	case '|':
		n = 2*max(n, 0) + 1
	default:
		return nil, false
	}
	for ; n > 0 && whole; n-- {
		rest, whole = skipValue(rest)
	}
	return rest, whole
}

func encode(words ...string) string {
	text := fmt.Sprintf("*%d\r\n", len(words))
	for _, word := range words {
		text += fmt.Sprintf("$%d\r\n%s\r\n", len(word), word)
	}
	return text
}

func FuzzReader(f *testing.F) {
	for _, seed := range []string{
		encode("SET", "k", "v\r\n") + encode("mset", "a", "1", "b") + "PING\r\n\r\n*0\r\n",
		encode("EVAL", "return 1", "9223372036854775807", "k") + encode("XREAD", "STREAMS", "s", "0") + encode("CLIENT", "REPLY", "OFF"),
		encode("SET", strings.Repeat("k", 3*mostText), "v") + "+" + strings.Repeat("x", 3*mostText) + "\r\n",
		"+OK\r\n-ERR no\r\n:1\r\n$-1\r\n*-1\r\n_\r\n,1.5\r\n#t\r\n(9\r\n!3\r\nOOM\r\n=5\r\ntxt:a\r\n",
		"|1\r\n+ttl\r\n:3\r\n%1\r\n+k\r\n~2\r\n:1\r\n*0\r\n>3\r\n$9\r\nsubscribe\r\n$1\r\nc\r\n:1\r\n" + encode("message", "c", "hello"),
		`EVAL "return \"a\" 1 secret" 1 'k' "` + "\n",
		"$536870912\r\nshort", "*2\r\n$3\r\nGET\r\n$536870912\r\nshort", "*100000000\r\n$3\r\nDEL\r\n", "%9223372036854775807\r\n",
	} {
		f.Add([]byte(seed), []byte{0, 2})
	}
	f.Fuzz(func(t *testing.T, data, sizes []byte) {
		var commands []framed[Command]
		var replies []framed[Reply]
		framertest.CheckAllocation(t, len(data), func() { commands = frame(data, sizes, (*Reader).Command) })
		framertest.CheckAllocation(t, len(data), func() { replies = frame(data, sizes, (*Reader).Reply) })
		require.Equal(t, frame(data, nil, (*Reader).Command), commands, "the split changed the commands")
		require.Equal(t, frame(data, nil, (*Reader).Reply), replies, "the split changed the replies")

		rest, whole := skipValue(data)
		for i := 0; whole; i++ {
			require.Greater(t, len(replies), i, "a whole reply was missed")
			require.Equal(t, len(data)-len(rest), replies[i].end)
			rest, whole = skipValue(rest)
		}

		// As a value or a password, the same bytes change no boundary and show in no head.
		value, sent := string(data), ""
		var want []framed[Command]
		for _, c := range []struct{ words, keys []string }{
			{[]string{"SET", "k", value}, []string{"k"}},
			{[]string{"MSET", "k", value}, []string{"k"}},
			{[]string{"AUTH", value}, nil},
			{[]string{"HELLO", "3", "AUTH", "user", value}, nil},
		} {
			sent += encode(c.words...)
			want = append(want, framed[Command]{Command{Name: c.words[0], Keys: c.keys, Args: int64(len(c.words) - 1)}, len(sent)})
		}
		require.Equal(t, want, frame([]byte(sent), sizes, (*Reader).Command))
	})
}
