package har

import (
	"encoding/base64"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// file is HAR 1.2. The fields that start with _ are our own, as that allows.
type file struct {
	Log struct {
		Version string `json:"version"`
		Creator struct {
			Name    string `json:"name"`
			Version string `json:"version"`
		} `json:"creator"`
		Entries []entry `json:"entries"`
	} `json:"log"`
}

type entry struct {
	Started  string   `json:"startedDateTime"`
	Time     float64  `json:"time"`
	Request  request  `json:"request"`
	Response response `json:"response"`
	Cache    struct{} `json:"cache"`
	Timings  struct {
		Send    float64 `json:"send"`
		Wait    float64 `json:"wait"`
		Receive float64 `json:"receive"`
	} `json:"timings"`
	Address string `json:"serverIPAddress,omitempty"`
	To      string `json:"_to,omitempty"` // where that is not the URL's host
}

type message struct {
	HTTPVersion string     `json:"httpVersion"`
	Cookies     []struct{} `json:"cookies"` // the headers have them
	Headers     pairs      `json:"headers"`
	HeadersSize float64    `json:"headersSize"`
	BodySize    float64    `json:"bodySize"`
}

type request struct {
	Method string `json:"method"`
	URL    string `json:"url"`
	message
	Query    pairs     `json:"queryString"`
	PostData *postData `json:"postData,omitempty"`
}

type postData struct {
	MimeType string `json:"mimeType"`
	Text     string `json:"text"`
	Params   pairs  `json:"params,omitempty"`
	Encoding string `json:"_encoding,omitempty"`
}

type response struct {
	Status     int    `json:"status"`
	StatusText string `json:"statusText"`
	message
	Content     content `json:"content"`
	RedirectURL string  `json:"redirectURL"`
	Trailers    pairs   `json:"_trailers,omitempty"`
	Pauses      []Pause `json:"_pauses,omitempty"`
	End         Ending  `json:"_end,omitempty"`
}

type content struct {
	Size     float64 `json:"size"`
	MimeType string  `json:"mimeType"`
	Text     *string `json:"text"`
	Encoding string  `json:"encoding,omitempty"`
}

type pair struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type pairs []pair

func pairsOf(fields map[string][]string, shown func(name, value string) string) pairs {
	all := pairs{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		for _, value := range fields[name] {
			all = append(all, pair{name, shown(name, value)})
		}
	}
	return all
}

// header leaves out HTTP/2's pseudo-headers. Firefox joins repeated values with a line break.
func (p pairs) header() http.Header {
	header := http.Header{}
	for _, field := range p {
		for value := range strings.SplitSeq(field.Value, "\n") {
			if !strings.HasPrefix(field.Name, ":") {
				header.Add(field.Name, value)
			}
		}
	}
	return header
}

const inBase64 = "base64"

func encodeBody(body []byte) (text, encoding string) {
	if isText(body) {
		return string(body), ""
	}
	return base64.StdEncoding.EncodeToString(body), inBase64
}

func decodeBody(text, encoding string) ([]byte, error) {
	if encoding == inBase64 {
		return base64.StdEncoding.DecodeString(text)
	}
	return []byte(text), nil
}
