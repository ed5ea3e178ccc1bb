package har

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/secret"
)

// HAR returns the tape as a file, with its credentials masked, and how many replies that has changed. version is the program's.
func (t *Tape) HAR(version string) (_ []byte, changed int, _ error) {
	var har file
	har.Log.Version, har.Log.Creator.Name, har.Log.Creator.Version, har.Log.Entries = "1.2", "faultproxy", version, []entry{}
	var plain []Exchange
	for _, x := range t.Exchanges() {
		plain = append(plain, x.decoded())
		plain[len(plain)-1].noticeSecrets()
	}
	for i := range plain {
		body := plain[i].Reply.maskedBody()
		if !bytes.Equal(body, plain[i].Reply.Body) {
			changed++
		}
		har.Log.Entries = append(har.Log.Entries, plain[i].entry(body))
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(har)
	return text.Bytes(), changed, err
}

// decoded returns a copy whose bodies are not compressed, so that what they hold can be masked.
func (x Exchange) decoded() Exchange {
	x.Header, x.Body = inflate(x.Header, x.Body)
	size := len(x.Reply.Body)
	x.Reply.Header, x.Reply.Body = inflate(x.Reply.Header, x.Reply.Body)
	// What cannot be read cannot be masked.
	if isEncoded(x.Header) {
		x.Body = nil
	}
	if isEncoded(x.Reply.Header) && size > 0 {
		x.Reply.Body, x.Reply.End = nil, Missing
	}
	x.Reply.Pauses = scaled(x.Reply.Pauses, func(at int) int { return at * len(x.Reply.Body) / max(size, 1) })
	return x
}

func isEncoded(header http.Header) bool {
	return !slices.Contains([]string{"", "identity", "aws-chunked"}, header.Get("Content-Encoding"))
}

func scaled(pauses []Pause, place func(at int) int) (moved []Pause) {
	for _, pause := range pauses {
		moved = append(moved, Pause{place(pause.At), pause.Milliseconds})
	}
	return moved
}

func inflate(header http.Header, body []byte) (http.Header, []byte) {
	var plain io.Reader
	var err error
	switch strings.ToLower(header.Get("Content-Encoding")) {
	case "gzip":
		plain, err = gzip.NewReader(bytes.NewReader(body))
	case "deflate":
		plain, err = zlib.NewReader(bytes.NewReader(body))
	default:
		return header, body
	}
	if err != nil {
		return header, body
	}
	body, _ = io.ReadAll(io.LimitReader(plain, MaxSize)) // a stream may have been left open
	header = header.Clone()
	header.Del("Content-Encoding")
	return header, body
}

func (x *Exchange) entry(body []byte) (e entry) {
	describe := func(header http.Header, body []byte) message {
		version := map[bool]string{false: "HTTP/1.1", true: "HTTP/2.0"}[x.HTTP2]
		return message{version, []struct{}{}, pairsOf(header, maskedHeader), -1, float64(len(body))}
	}
	e.Started, e.Time = x.Started.Format(time.RFC3339Nano), float64(x.Took.Microseconds())/1000
	e.Timings.Wait = e.Time
	if x.Addr.IsValid() {
		e.Address = x.Addr.String()
	}
	e.Request = request{Method: x.Method, URL: secret.Hide(x.URL()), message: describe(x.Header, x.Body), Query: pairs{}}
	if u, err := url.Parse(e.Request.URL); err == nil {
		e.Request.Query = pairsOf(u.Query(), secret.Header)
		if nameOf(u) != x.To {
			e.To = x.To
		}
	}
	if len(x.Body) > 0 {
		e.Request.PostData = &postData{MimeType: x.Header.Get("Content-Type")}
		e.Request.PostData.Text, e.Request.PostData.Encoding = encodeBody(x.maskedRequestBody())
	}

	reply := x.Reply
	text, encoding := encodeBody(body)
	e.Response = response{
		Status: reply.Status, StatusText: http.StatusText(reply.Status), message: describe(reply.Header, reply.Body),
		Content: content{float64(len(body)), reply.Header.Get("Content-Type"), &text, encoding}, RedirectURL: secret.Hide(reply.Header.Get("Location")),
		Trailers: pairsOf(reply.Trailer, maskedHeader), Pauses: reply.Pauses, End: reply.End,
	}
	if len(body) != len(reply.Body) {
		e.Response.Pauses = scaled(reply.Pauses, func(at int) int { return afterLines(body, bytes.Count(reply.Body[:at], []byte("\n"))) })
	}
	return e
}

func afterLines(text []byte, lines int) (at int) {
	for line := range bytes.Lines(text) {
		if lines--; lines < 0 {
			break
		}
		at += len(line)
	}
	return at
}
