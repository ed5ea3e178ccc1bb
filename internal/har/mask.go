package har

import (
	"bytes"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"

	"github.com/faultproxy/faultproxy/internal/secret"
)

// noticeSecrets has a credential masked wherever it turns up again.
func (x *Exchange) noticeSecrets() {
	secret.Notice("", x.Target)
	for _, header := range []http.Header{x.Header, x.Reply.Header} {
		for name, values := range header {
			for _, value := range values {
				secret.Notice(name, value)
			}
		}
	}
	secret.Notice("", x.formMark()+string(x.Body))
	if !x.Reply.isFile() {
		secret.Notice("", string(x.Reply.Body))
	}
}

// formMark makes the first field of a form read as the others do.
func (x *Exchange) formMark() string {
	if strings.HasPrefix(x.Header.Get("Content-Type"), "application/x-www-form-urlencoded") && !json.Valid(x.Body) {
		return "?"
	}
	return ""
}

var (
	cookie      = regexp.MustCompile(`((?:^|;)[^=;]*=)[^;]+`)
	firstCookie = regexp.MustCompile(`^([^=;]*=)[^;]+`)
	// formField is one part of a multipart body.
	formField = regexp.MustCompile(`; name="([^"]*)"\r\n(?:[^\r]+\r\n)*\r\n([^\r]+)`)
)

// maskedHeader keeps the names of cookies, since a program that is played back to may look for one.
func maskedHeader(name, value string) string {
	switch name {
	case "Cookie":
		return cookie.ReplaceAllString(value, "${1}"+secret.Mask)
	case "Set-Cookie":
		return firstCookie.ReplaceAllString(value, "${1}"+secret.Mask)
	}
	return secret.Header(name, value)
}

var (
	sourceType     = regexp.MustCompile(`(?i)^text/(x-(python|c|java|go|perl|ruby|sh)|css)|script`)
	structuredType = regexp.MustCompile(`(?i)grpc|proto|msgpack|cbor|json|xml|^text/`)
)

// isFile tells an archive, a program or its source from a service's answer.
func (r *Reply) isFile() bool {
	contentType := r.Header.Get("Content-Type")
	return sourceType.MatchString(contentType) || !isText(r.Body) && !structuredType.MatchString(contentType)
}

func (r *Reply) maskedBody() []byte {
	if r.isFile() {
		return []byte(secret.ReplaceKnown(string(r.Body), stars))
	}
	return maskedBody(r.Body)
}

func stars(credential string) string { return strings.Repeat("*", len(credential)) }

// maskedBody keeps the length of what is not text, in which lengths may be written. JSON stays JSON.
func maskedBody(body []byte) []byte {
	if !isText(body) {
		return []byte(secret.Replace(string(body), stars))
	}
	masked := []byte(secret.Hide(string(body)))
	if json.Valid(masked) || !json.Valid(body) {
		return masked
	}
	return []byte(secret.Replace(string(body), func(credential string) string {
		if strings.Trim(credential, "0123456789") == "" {
			return "0"
		}
		return secret.Mask
	}))
}

func maskedFields(body []byte) []byte {
	return formField.ReplaceAllFunc(body, func(part []byte) []byte {
		field := formField.FindSubmatch(part)
		return append(bytes.Clone(part[:len(part)-len(field[2])]), secret.Field(string(field[1]), string(field[2]))...)
	})
}

func (x *Exchange) maskedRequestBody() []byte {
	mark := x.formMark()
	return maskedBody(append([]byte(mark), maskedFields(x.Body)...))[len(mark):]
}
