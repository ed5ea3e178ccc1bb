package journal

import (
	"hash/maphash"
	"net/http"
	"strconv"

	"github.com/faultproxy/faultproxy/internal/secret"
)

var sumSeed = maphash.MakeSeed()

// sum tells texts apart without showing them, since its seed never leaves the process.
func sum(text string) string {
	if text == "" {
		return ""
	}
	return strconv.FormatUint(maphash.String(sumSeed, text), 36)
}

// Shown returns the entry as it may leave the process. Its sums let a reader still tell which requests were the same.
func (e Entry) Shown() Entry {
	if e.Masked {
		return e
	}
	shown := e
	shown.Masked, shown.Exact, shown.KeySum = true, "", sum(e.IdempotencyKey())
	shown.Target, shown.Note = secret.Hide(e.Target), secret.Hide(e.Note)
	if shown.Target != e.Target {
		shown.TargetSum = sum(e.Target)
	}
	shown.Others, shown.Parts, shown.Header = nil, nil, nil
	for _, other := range e.Others {
		shown.Others = append(shown.Others, secret.Hide(other))
	}
	for _, part := range e.Parts {
		shown.Parts = append(shown.Parts, Part{secret.Hide(part.Text), part.Effect})
	}
	if e.Header != nil {
		shown.Header = make(http.Header, len(e.Header))
	}
	for name, values := range e.Header {
		for _, value := range values {
			shown.Header[name] = append(shown.Header[name], secret.Header(name, value))
		}
	}
	return shown
}

// Notice teaches package secret the entry's credentials, which the program that sent them may also print.
func (e Entry) Notice() {
	secret.Notice("", e.Target)
	for name, values := range e.Header {
		for _, value := range values {
			secret.Notice(name, value)
		}
	}
}
