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
	"github.com/faultproxy/faultproxy/internal/journal"
)

// Call is a request, as far as matching needs to know it.
type Call struct {
	Method string   // HTTP's method, a Redis command, or journal.SQL
	Target string   // the path and query as sent, the first key, or the statement without its values
	Others []string // the other keys, or other spellings of the statement
	HTTP2  bool
	// Unrepeatable marks a command that changes the connection's state, or is part of a transaction.
	Unrepeatable bool
	// Header returns the headers, which may have to be parsed first. It is nil where there are none.
	Header func() http.Header
	// Body returns the request's body, or nil if it cannot be had. It is called
	// only once all else matches, since the link must hold the request for it.
	Body func() []byte
	// Digests is for the journal, once the faults have seen the call.
	Digests []string
}

// CallOf is a request as the journal has it, which is without its body.
func CallOf(e *journal.Entry) *Call {
	c := &Call{Method: e.Method, Target: e.Target, Others: slices.Clip(e.Others), Header: func() http.Header { return e.Header }}
	if e.Exact != "" {
		c.Others = append(c.Others, e.Exact)
	}
	for i := range e.Parts {
		c.Others = append(c.Others, e.Parts[i].Text)
	}
	return c
}

func (c *Call) header() http.Header {
	if c.Header == nil {
		return nil
	}
	return c.Header()
}

// Match selects requests. Every part that is set must hold.
type Match struct {
	Method  string            `key:"method" doc:"The HTTP method"`
	Path    string            `key:"path" doc:"The path; * is one segment and ** any number"`
	Query   map[string]string `key:"query" doc:"Query parameters; * stands for any text"`
	Headers map[string]string `key:"headers" doc:"Request headers; * stands for any text"`
	JSON    conf.PathValues   `key:"json" doc:"JSONPath to the value it has in the request's body"`

	SQL     *Pattern `key:"sql" doc:"SQL: a regular expression for the statement, in any case"`
	Command string   `key:"command" doc:"Redis: the command"`
	Key     string   `key:"key" doc:"Redis: one of the command's keys; * stands for any text"`
}

var methodName = regexp.MustCompile(`^[A-Z][A-Z_-]*$`)

// ParseMatch reads the short form: a method, a path, or both. Where there is no
// YAML around it, it also takes "sql: PATTERN", "command: GET" and a map in braces.
func ParseMatch(text string) (*Match, error) {
	m := new(Match)
	text = strings.TrimSpace(text)
	if key, value, keyed := strings.Cut(text, ":"); keyed && slices.Contains([]string{"sql", "command", "key"}, key) {
		var long *conf.Node
		return m, conf.Decoder{}.Decode(long.With(key, conf.String(strings.TrimSpace(value))), m)
	}
	if strings.HasPrefix(text, "{") {
		long, err := conf.Parse("", []byte(text))
		if err != nil {
			return nil, err
		}
		return m, conf.Decoder{}.Decode(long, m)
	}
	if !strings.HasPrefix(text, "/") {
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
	if upper := strings.ToUpper(m.Command); upper != m.Command {
		m.Command = upper
	}
	switch {
	case m.SQL != nil && m.SQL.text == "":
		return errors.New("sql is empty; leave the match out to match every statement")
	case strings.ContainsAny(m.Command, " \t"):
		return errors.New("a command is one word, such as GET; put its key under key")
	case len(conf.EncodeFields(m).Pairs) == 0:
		return errors.New("this match is empty; leave it out to match every request")
	case m.Method != "" && !methodName.MatchString(m.Method), m.Path != "" && m.Path[0] != '/':
		return errors.New("a match is a method, a path that starts with /, or both, as in GET /registry/*/peers; for SQL it is {sql: ...}, and on Redis {command: ..., key: ...}")
	case strings.Contains(m.Path, "?"):
		return errors.New("a path holds no ?; put parameters under query")
	}
	return nil
}

// Fits refuses a match that no request on a link of this protocol could meet.
func (m *Match) Fits(link string, p Protocol) error {
	if m == nil {
		return nil
	}
	for _, key := range conf.EncodeFields(m).Keys() {
		switch {
		case slices.Contains(p.MatchKeys, key):
		case p.MatchForm != "":
			return fmt.Errorf("link %q is %s, so its match is %s, with no %s", link, p.Title, p.MatchForm, key)
		default:
			level := cmp.Or(map[string]Level{"sql": Statement, "command": Command, "key": Command}[key], HTTP)
			return fmt.Errorf("link %q is %s, but a match by %s needs %s", link, p.Title, key, level.needs())
		}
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

func (m Match) String() string { return m.EncodeNode().Flow() }

// Matches reports whether c is selected. A nil Match selects everything.
func (m *Match) Matches(c *Call) bool {
	if m == nil {
		return true
	}
	if m.Method != "" && m.Method != c.Method || m.Command != "" && m.Command != c.Method {
		return false
	}
	if m.SQL != nil && (c.Method != journal.SQL || !c.anyTarget(m.SQL.compiled.MatchString)) {
		return false
	}
	if m.Key != "" && !c.anyTarget(func(key string) bool { return key != "" && glob(m.Key, key) }) {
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
	return matchValues(m.Headers, func(name string) []string { return c.header().Values(name) }) && m.matchesBody(c)
}

func (c *Call) anyTarget(holds func(string) bool) bool {
	return holds(c.Target) || slices.ContainsFunc(c.Others, holds)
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
	doc, err := conf.ParseDocument(c.Body())
	return err == nil && !slices.ContainsFunc(m.JSON, func(want conf.PathValue) bool { return !want.Holds(want.Found(doc)) })
}

func matchValues(want map[string]string, values func(name string) []string) bool {
	for name, pattern := range want {
		if !slices.ContainsFunc(values(name), func(value string) bool { return glob(pattern, value) }) {
			return false
		}
	}
	return true
}

var plainSegment = regexp.MustCompile(`^[a-z_-]{1,20}$`)

// route is the part of a match that is the same in every run: it leaves out
// segments that may be ids which the system under test made.
func (m *Match) route() string {
	if m == nil {
		return ""
	}
	route := m.Method + m.Command
	for segment := range strings.SplitSeq(m.Path, "/") {
		if plainSegment.MatchString(segment) {
			route += "/" + segment
		}
	}
	return route
}
