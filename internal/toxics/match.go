package toxics

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// Call is a request, as far as matching needs to know it.
type Call struct {
	Method string
	Target string // the path and query, as sent
	Header http.Header
	// Body returns the request's body, or nil if it cannot be had. It is called
	// only once all else matches, since the link must hold the request for it.
	Body func() []byte
}

// Match selects requests. Every part that is set must hold.
type Match struct {
	Method  string            `key:"method" doc:"The HTTP method"`
	Path    string            `key:"path" doc:"The path; * is one segment and ** any number"`
	Query   map[string]string `key:"query" doc:"Query parameters; * stands for any text"`
	Headers map[string]string `key:"headers" doc:"Request headers; * stands for any text"`
	JSON    conf.PathValues   `key:"json" doc:"JSONPath to the value it has in the request's body"`
}

var methodName = regexp.MustCompile(`^[A-Z][A-Z_-]*$`)

// ParseMatch reads the short form: a method, a path, or both.
func ParseMatch(text string) (*Match, error) {
	m := new(Match)
	if text = strings.TrimSpace(text); !strings.HasPrefix(text, "/") {
		m.Method, text, _ = strings.Cut(text, " ")
	}
	path, query, _ := strings.Cut(strings.TrimSpace(text), "?")
	m.Path = path
	values, err := url.ParseQuery(query)
	if err != nil {
		return nil, fmt.Errorf("the query of this match: %w", err)
	}
	for name := range values {
		if m.Query == nil {
			m.Query = map[string]string{}
		}
		m.Query[name] = values.Get(name)
	}
	return m, m.Validate()
}

// DecodeNode implements conf.Decodable.
func (m *Match) DecodeNode(d conf.Decoder, n *conf.Node) error {
	if n.Kind == conf.Map {
		return d.DecodeFields(n, m)
	}
	text, err := d.Text(n)
	if err != nil {
		return err
	}
	parsed, err := ParseMatch(text)
	if err == nil {
		*m = *parsed
	}
	return err
}

// Validate implements conf.Validator. It also puts the method in upper case.
func (m *Match) Validate() error {
	if upper := strings.ToUpper(m.Method); upper != m.Method {
		m.Method = upper
	}
	switch {
	case len(conf.EncodeFields(m).Pairs) == 0:
		return errors.New("this match is empty; leave it out to match every request")
	case m.Method != "" && !methodName.MatchString(m.Method), m.Path != "" && m.Path[0] != '/':
		return errors.New("a match is a method, a path that starts with /, or both, as in GET /registry/*/peers")
	case strings.Contains(m.Path, "?"):
		return errors.New("a path holds no ?; put parameters under query")
	}
	return nil
}

// EncodeNode implements conf.Encodable.
func (m Match) EncodeNode() *conf.Node {
	n := conf.EncodeFields(m)
	if _, rest := n.Split("method", "path"); len(rest.Pairs) > 0 {
		return n
	}
	return conf.String(strings.TrimSpace(m.Method + " " + m.Path))
}

// Name is the match without the quotes that YAML may need.
func (m Match) Name() string { return cmp.Or(m.EncodeNode().Text, m.String()) }

func (m Match) String() string { return m.EncodeNode().Flow() }

// Matches reports whether c is selected. A nil Match selects everything.
func (m *Match) Matches(c *Call) bool {
	if m == nil {
		return true
	}
	if m.Method != "" && m.Method != c.Method {
		return false
	}
	path, query := SplitTarget(c.Target)
	if m.Path != "" && !matchSegments(m.Path, path) {
		return false
	}
	if len(m.Query) > 0 {
		values, _ := url.ParseQuery(query) // the pairs that do parse still count
		if !matchValues(m.Query, func(name string) []string { return values[name] }) {
			return false
		}
	}
	return matchValues(m.Headers, c.Header.Values) && m.matchesBody(c)
}

// SplitTarget returns the path and query of a request's target, which a client
// of a forward proxy sends as a whole URL.
func SplitTarget(target string) (path, query string) {
	path, query, _ = strings.Cut(target, "?")
	if !strings.HasPrefix(path, "/") {
		if _, rest, absolute := strings.Cut(path, "://"); absolute {
			_, rest, _ = strings.Cut(rest, "/")
			path = "/" + rest
		}
	}
	return path, query
}

func (m *Match) matchesBody(c *Call) bool {
	if len(m.JSON) == 0 {
		return true
	}
	if c.Body == nil {
		return false
	}
	doc, err := conf.ParseJSON(c.Body())
	return err == nil && !slices.ContainsFunc(m.JSON, func(want conf.PathValue) bool { return !want.Holds(want.Path.Found(doc)) })
}

func matchValues(want map[string]string, values func(name string) []string) bool {
	for name, pattern := range want {
		if !slices.ContainsFunc(values(name), func(value string) bool { return glob(pattern, value) }) {
			return false
		}
	}
	return true
}

// matchSegments compares paths one segment at a time. After a mismatch it
// returns to the last **, which keeps it quadratic at worst.
func matchSegments(pattern, path string) bool {
	if !strings.HasPrefix(path, "/") {
		return false
	}
	starred, afterStar, retry := false, "", ""
	for path != "" {
		want, patternRest := nextSegment(pattern)
		got, pathRest := nextSegment(path)
		switch {
		case want == "**":
			starred, afterStar, retry, pattern = true, patternRest, path, patternRest
		case pattern != "" && matchSegment(want, got):
			pattern, path = patternRest, pathRest
		case starred:
			_, retry = nextSegment(retry)
			pattern, path = afterStar, retry
		default:
			return false
		}
	}
	return strings.ReplaceAll(pattern, "/**", "") == ""
}

func nextSegment(path string) (segment, rest string) {
	if path == "" {
		return "", ""
	}
	if i := strings.IndexByte(path[1:], '/'); i >= 0 {
		return path[1 : i+1], path[i+1:]
	}
	return path[1:], ""
}

func matchSegment(want, got string) bool {
	if want == got || got != "" && glob(want, got) {
		return true
	}
	if strings.IndexByte(got, '%') < 0 {
		return false
	}
	plain, err := url.PathUnescape(got)
	return err == nil && glob(want, plain)
}

// glob matches text against a pattern whose only special character is *.
func glob(pattern, text string) bool {
	prefix, pattern, starred := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, prefix)
	if !ok || !starred {
		return ok && text == ""
	}
	for {
		part, rest, more := strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(text, part)
		}
		if _, text, ok = strings.Cut(text, part); !ok {
			return false
		}
		pattern = rest
	}
}

var plainSegment = regexp.MustCompile(`^[a-z_-]{1,20}$`)

// route is the part of a match that is the same in every run: it leaves out
// segments that may be ids which the system under test made.
func (m *Match) route() string {
	if m == nil {
		return ""
	}
	route := m.Method
	for segment := range strings.SplitSeq(m.Path, "/") {
		if plainSegment.MatchString(segment) {
			route += "/" + segment
		}
	}
	return route
}
