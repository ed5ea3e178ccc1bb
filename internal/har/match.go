package har

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"github.com/faultproxy/faultproxy/internal/secret"
)

var (
	// madeUp is values that a program makes afresh in each run: UUIDs, dates, the time since 1970, and long ids.
	madeUp = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-?\d\d-?\d\d[T ]\d\d:?\d\d:?\d\d([.,]\d+)?(Z|[+ -]\d\d:?\d\d)?|` +
		`\b(1[5-9]|2[01])\d{8}(\d{3}){0,3}(\.\d+)?\b|\b[0-9a-f]{16,}\b|\b[a-z]{0,8}\d[a-z\d]{19,}\b`)
	// passing is a parameter or a field whose name says that it does.
	passing = regexp.MustCompile(`(?i)((?:^|[?&"\s])(?:_|cb|ts?|now|rand(?:om)?|[\w.-]*(?:nonce|timestamp|signature|idempotency[_-]?key|` +
		`(?:request|trace|correlation|session)[_-]?id|cache[_-]?bust(?:er)?|attempt|retry))(?:=|": ?"?))[^&",}\s]*`)
)

// unknownBody starts the key of an exchange whose request had a body that was not kept.
const unknownBody = "!"

// keysOf returns what a request is looked up by, the most exact first. Headers are no part of that, apart from Range.
func keysOf(x *Exchange) (exact, blurred, anyBody string) {
	blur := func(text string) string { return passing.ReplaceAllString(madeUp.ReplaceAllString(text, "*"), "$1") }
	line := x.Method + " " + plainForm(x.Target) + " " + x.Header.Get("Range") + "\n"
	plain := *x
	plain.Header, plain.Body = inflate(x.Header, x.Body)
	body := comparableBody(&plain)
	return "=" + line + body, "~" + blur(line) + blur(body), "?" + blur(line)
}

// plainForm is a target or a form without its credentials, its escapes or the order of its parameters.
func plainForm(text string) string {
	path, query, _ := strings.Cut(secret.Hide(text), "?")
	text = path + "?" + strings.Join(slices.Sorted(strings.SplitSeq(query, "&")), "&")
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

// isOpaque tells a body in which what varies cannot be told from the rest.
func isOpaque(body []byte) bool { return len(body) > 64<<10 || !isText(body) }

func isText(body []byte) bool { return utf8.Valid(body) && !slices.Contains(body, 0) }

func comparableBody(x *Exchange) string {
	kind, parameters, _ := mime.ParseMediaType(x.Header.Get("Content-Type"))
	var document any
	switch {
	case len(x.Body) == 0:
		return ""
	case isOpaque(x.Body):
		return fmt.Sprintf("%X", sha256.Sum256(x.Body))[:15] // too short to be blurred
	case parameters["boundary"] != "":
		return secret.Hide(strings.ReplaceAll(string(maskedFields(x.Body)), parameters["boundary"], ""))
	case json.Valid(x.Body):
		decoder := json.NewDecoder(strings.NewReader(string(x.Body)))
		decoder.UseNumber()
		_ = decoder.Decode(&document)
		sorted, _ := json.Marshal(document) // it was JSON
		return secret.Hide(string(sorted))
	case kind == "application/x-www-form-urlencoded":
		return plainForm("?" + string(x.Body))
	}
	return secret.Hide(string(x.Body))
}

// fitting returns the exchanges that a request may be answered from, in their order. An empty To is any destination.
func (t *Tape) fitting(request *Exchange, anyBodyFits bool) []*Exchange {
	exact, blurred, anyBody := keysOf(request)
	keys := []string{exact, blurred, unknownBody + anyBody}
	if anyBodyFits || isOpaque(request.Body) && !request.isRead() {
		keys = append(keys, anyBody)
	}
	conditional := request.Header.Get("If-None-Match")+request.Header.Get("If-Modified-Since") != ""
	t.mu.Lock()
	defer t.mu.Unlock()
	t.index()
	for _, key := range keys {
		found := slices.DeleteFunc(slices.Clone(t.byKey[key]), func(x *Exchange) bool {
			return request.To != "" && x.To != request.To ||
				x.Reply.Status == http.StatusNotModified && !conditional || x.Reply.Status == http.StatusSwitchingProtocols
		})
		if len(found) > 0 {
			return found
		}
	}
	return nil
}

func (t *Tape) hasExactly(request *Exchange) bool {
	exact, _, _ := keysOf(request)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.index()
	return t.byKey[exact] != nil
}

func (t *Tape) index() {
	if t.byKey == nil {
		t.byKey = map[string][]*Exchange{}
	}
	for _, x := range t.exchanges[t.indexed:] {
		exact, blurred, anyBody := keysOf(x)
		if length := x.Header.Get("Content-Length"); len(x.Body) == 0 && length != "" && length != "0" {
			exact, blurred = unknownBody+anyBody, ""
		}
		for _, key := range []string{exact, blurred, anyBody} {
			t.byKey[key] = append(t.byKey[key], x)
		}
	}
	t.indexed = len(t.exchanges)
}

// explainMiss says that nothing fits a request, and what comes nearest.
func (t *Tape) explainMiss(request *Exchange) string {
	const longest = 200
	line := func(x *Exchange) string { return secret.Hide(x.Method + " " + x.URL()) }
	start := func(text string) string { return text[:min(len(text), longest)] }
	wanted, nearest, least := line(request), (*Exchange)(nil), 0
	for _, x := range t.Exchanges() {
		if distance := levenshtein.ComputeDistance(start(wanted), start(x.Method+" "+x.URL())); nearest == nil || distance < least {
			nearest, least = x, distance
		}
	}
	text := "The recording has no entry for " + wanted + "."
	switch {
	case nearest == nil:
		return text + " It is empty."
	case nearest.Reply.Status == http.StatusSwitchingProtocols:
		return text + " The nearest is " + line(nearest) + ", which leaves HTTP and cannot be played back."
	case nearest.Method == request.Method && nearest.Target == request.Target && len(nearest.Body) > 0 && !isOpaque(nearest.Body):
		return text + " The nearest has another body: " + start(secret.Hide(string(nearest.Body)))
	case nearest.Method == request.Method && nearest.Target == request.Target && len(nearest.Body) > 0:
		return text + " The nearest has another body."
	}
	return text + " The nearest is " + line(nearest)
}
