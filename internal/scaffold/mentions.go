package scaffold

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/protocols"
)

// mention is a place where one service's settings name another.
type mention struct {
	host string
	port
	overTLS  bool
	portless bool // the port is only a default

	where        string // for people
	variable     string // whose value has it, if one does
	portVariable string // that goes with a variable which is only the host
}

var (
	address = regexp.MustCompile(`(?:([a-z][a-z0-9]*)(?:\+\w+)?://(?:(?:\$\{[^}]*\}|[^\s/@"'])*@)?)?([A-Za-z0-9][\w.-]*)(?::(\d+))?`)
	// hostSetting is for a host that stands alone, as in "DB_HOST=db" and "host: db".
	hostSetting = regexp.MustCompile(`(?i)(?:host|hostname|server|addr|address)["']?[ \t]*[=:][ \t]*["']?([\w.-]+)(?:$|[\s"',;)}])`)
	portSetting = regexp.MustCompile(`(?i)^[^{}]{0,80}?port["']?[ \t]*[=:][ \t]*["']?(\d+)`)
	wantsTLS    = regexp.MustCompile(`(?i)sslmode=(require|verify)|\b(ssl|tls)=true`)
	hostSuffix  = regexp.MustCompile(`(?i)(host|hostname|server|addr|address)$`)
)

// mentionsIn finds the services that a text names.
func (s *stack) mentionsIn(text, where string) (found []mention) {
	text = withUpstreamSchemes(text)
	for _, parts := range address.FindAllStringSubmatch(text, -1) {
		m := mention{host: parts[2], port: port{parts[3], parts[1]}, where: where}
		looksLikeTag := m.scheme == "" && len(m.number) < 3 && m.number != "80" // as in redis:7
		if s.hosts[m.host] != "" && !looksLikeTag && (m.number == "" || isPort(m.number)) {
			found = append(found, s.completed(m, text))
		}
	}
	for _, at := range hostSetting.FindAllStringSubmatchIndex(text, -1) {
		if m := (mention{host: text[at[2]:at[3]], where: where}); s.hosts[m.host] != "" {
			if beside := portSetting.FindStringSubmatch(text[at[3]:]); beside != nil && isPort(beside[1]) {
				m.number = beside[1]
			}
			found = append(found, s.completed(m, text))
		}
	}
	// In nginx, "proxy_pass http://app" may name a block that has "server app:8000".
	all := slices.Clone(found)
	return slices.DeleteFunc(found, func(m mention) bool {
		return m.portless && slices.ContainsFunc(all, func(other mention) bool { return other.host == m.host && !other.portless })
	})
}

var (
	upstreamBlock  = regexp.MustCompile(`\bupstream\s+([\w.-]+)\s*\{[^}]*\}`)
	upstreamServer = regexp.MustCompile(`\bserver\s+`)
)

// withUpstreamSchemes writes as URLs the servers of each nginx upstream that is called over HTTP.
func withUpstreamSchemes(text string) string {
	return upstreamBlock.ReplaceAllStringFunc(text, func(block string) string {
		name := upstreamBlock.FindStringSubmatch(block)[1]
		if !strings.Contains(text, "http://"+name+";") && !strings.Contains(text, "http://"+name+"/") {
			return block
		}
		return upstreamServer.ReplaceAllString(block, "server http://")
	})
}

// completed fills in the port and the protocol. A link only copies what it does not know, and what is under TLS.
func (s *stack) completed(m mention, text string) mention {
	callee := s.Services[s.hosts[m.host]]
	_, scheme, _ := protocols.OfScheme(m.scheme) // none is found for amqp and the like
	m.portless, m.overTLS = m.number == "", scheme.TLS || wantsTLS.MatchString(text)
	m.number = cmp.Or(m.number, scheme.Port, mainPort(callee).number)
	m.scheme = cmp.Or(scheme.Name, schemeAt(callee, m.number))
	return m
}

func (s *stack) mentionsInVariable(name string, values map[string]string) []mention {
	found := s.mentionsIn(values[name], name)
	if host := values[name]; s.hosts[host] != "" && hostSuffix.MatchString(name) {
		m := mention{host: host, where: name}
		if beside := hostSuffix.ReplaceAllString(name, "PORT"); isPort(values[beside]) {
			m.number, m.portVariable = values[beside], beside
		}
		found = append(found, s.completed(m, ""))
	}
	for i := range found {
		found[i].variable = name
	}
	return found
}

// redirect puts the server's port in place of each address in a text that is the mention's.
func (m mention) redirect(text, listen string) string {
	return address.ReplaceAllStringFunc(text, func(found string) string {
		parts := address.FindStringSubmatch(found)
		if parts[2] != m.host || parts[3] != m.number && (!m.portless || parts[3] != "" || parts[1] == "") {
			return found
		}
		before := strings.TrimSuffix(strings.TrimSuffix(found, ":"+parts[3]), m.host)
		return before + server + ":" + listen
	})
}
