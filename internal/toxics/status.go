package toxics

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Status answers a request in the upstream's place.
type Status struct {
	Code    int               `key:"code,short,required" doc:"The status, from 200 to 599"`
	Headers map[string]string `key:"headers" doc:"Headers to send"`
	Body    *Payload          `key:"body" doc:"Text, or a map or list to send as JSON; the default is the status's name"`
}

// Validate implements Effect.
func (s *Status) Validate() error {
	if s.Code < 200 || s.Code > 599 {
		return fmt.Errorf("a status is from 200 to 599, not %d", s.Code)
	}
	return CheckHeaders(s.Headers)
}

func (s *Status) plan(p *Plan, a *Active, _ uint64) {
	body := http.StatusText(s.Code) + "\n"
	if s.Body != nil {
		body = string(*s.Body)
	}
	p.Stop, p.Fate, p.Answer = a, Answered, NewAnswer(s.Code, s.Headers, body)
}

// NewAnswer builds an HTTP answer, with a Content-Type that suits its body unless one is given.
func NewAnswer(status int, headers map[string]string, body string) Answer {
	answer := Answer{Status: status, Header: http.Header{}, Body: body}
	if start := strings.TrimSpace(body); strings.IndexAny(start, "{[") == 0 && json.Valid([]byte(start)) {
		answer.Header.Set("Content-Type", "application/json")
	} else if body != "" {
		answer.Header.Set("Content-Type", http.DetectContentType([]byte(body)))
	}
	for name, value := range headers {
		answer.Header.Set(name, value)
	}
	return answer
}

// CheckHeaders refuses headers that would change the syntax or the framing of a message.
func CheckHeaders(headers map[string]string) error {
	for name, value := range headers {
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return fmt.Errorf("%q cannot be a header's name", name)
		case !httpguts.ValidHeaderFieldValue(value):
			return fmt.Errorf("header %s holds a line break or another control character", name)
		case strings.EqualFold(name, "Content-Length"), strings.EqualFold(name, "Transfer-Encoding"):
			return fmt.Errorf("%s follows from the body and cannot be set; truncate breaks a reply's framing", name)
		}
	}
	return nil
}
