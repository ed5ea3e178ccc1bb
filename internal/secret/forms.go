package secret

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/scan"
)

// span is where a credential stands in a text.
type span struct{ from, to int }

// form is one way to write a credential, which is the pattern's last group.
type form struct {
	hints   []string // in lower case; the pattern is tried only on text that has one
	pattern *regexp.Regexp
}

func newForm(hints, pattern string) form {
	return form{strings.Split(hints, "|"), regexp.MustCompile(pattern)}
}

// find returns the matches in text, which is also given in lower case.
func (f form) find(text, lower string) [][]int {
	if !slices.ContainsFunc(f.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
		return nil
	}
	return findAll(f.pattern, text)
}

func findAll(pattern *regexp.Regexp, text string) [][]int {
	const long = 4 << 10 // for a shorter text, a DFA is not worth making
	if len(text) > long && !scan.MayMatch(pattern, text) {
		return nil
	}
	return pattern.FindAllStringSubmatchIndex(text, -1)
}

const (
	argument    = `("[^"]*"|'[^']*'|[^\s"'-][^\s"']*)`
	sameCommand = `\b[^\n|;&]*?\s`
)

var forms = []form{
	// URLs and connection strings. A password may hold a slash, unless what comes before it reads as a port.
	newForm("@", `://[^/\s:@"'\[]*:([^/\s"']+|(?:\d*[^\d/?#\s"'@]|/)[^\s"'@]*)@`),
	newForm("@", `\b(?:postgres|mysql|maria|redis|amqp|mongo)[\w+]*://[^/\s:@"'\[]*:([^\s"'?]+)@`),
	newForm("@", `https?://([^/\s:@"']{16,})(?::[^/\s@"']*)?@`),
	newForm("@tcp(|@unix(", `[\w.-]:([^\s"']+)@(?:tcp|unix)\(`),
	newForm("jdbc:oracle", `jdbc:oracle:\w+:[^\s/@]+/([^\s@]+)@`),

	// Command lines.
	newForm("u |-u|-a|user", `(?:^|\s)(?:-[a-zA-Z]*[uU] ?|-a |--(?:proxy-)?user[ =])'[^\s:']+:([^']+)'`),
	newForm("u |-u|-a|user", `(?:^|\s)(?:-[a-zA-Z]*[uU] ?|-a |--(?:proxy-)?user[ =])"[^\s:"]+:([^"]+)"`),
	newForm("u |-u|-a|user", `(?:^|\s)(?:-[a-zA-Z]*[uU] ?|-a |--(?:proxy-)?user[ =])[\w.@\\-]+:([^\s"'/][^\s"']*)`),
	newForm("mysql|mariadb", `\b(?:mysql|mariadb)\w*`+sameCommand+`'?-p`+argument),
	newForm("redis-|valkey-", `\b(?:redis|valkey)-(?:cli|benchmark)`+sameCommand+`(?:-a|(?i:auth)) +`+argument),
	newForm("sshpass|mongo|login", `\b(?:sshpass|mongo\w*|login)`+sameCommand+`-p ?`+argument),
	newForm("sqlcmd|mosquitto", `\b(?:sqlcmd|mosquitto_\w+)`+sameCommand+`-P ?`+argument),
	newForm("ldap", `\bldap\w+`+sameCommand+`-w ?`+argument),
	newForm("password '|identified by", `(?i)\b(?:(?:role|user|with|encrypted)\b[^;\n]*\bpassword|identified by) ('[^']+')`),

	// Credentials that are known by their looks.
	newForm("bearer |basic ", `\b(?:[Bb]earer|Basic) +([A-Za-z][a-z]*[A-Z\d_+/=][\w.~+/=-]{4,}|\d[\w.~+/=-]{5,}|[A-Za-z]{5,}\d[\w.~+/=-]*)`),
	newForm("eyj", `\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`),
	newForm("private key-----", `-----BEGIN [A-Z ]*PRIVATE KEY-----\s*((?:[^-]|-[^-])+)`),
	newForm("ghp_|gho_|ghs_|ghu_|github_pat_|glpat-|xox|_live_|_test_|sk-|aiza|hvs.",
		`\b((?:gh[posu]_|github_pat_|glpat-|xox[abps]-|[sr]k_(?:live|test)_|sk-|AIza|hvs\.)[\w-]{20,})`),
	newForm("/bot", `/bot(\d{5,}(?::|%3A)[\w-]{20,})`),
	newForm("/services/t|/webhooks/", `(?:/services/T\w+/B\w+|/webhooks/\d+)/([\w-]{20,})`),
}

var (
	longFlag   = regexp.MustCompile(`(?:^|[\s'"])--?([A-Za-z][\w.-]+) +` + argument)
	switchFlag = regexp.MustCompile(`^(no|ask|use|with|skip|show|prompt)-|code$`)
	authScheme = regexp.MustCompile(`(?i)^(bearer|basic|token|digest|negotiate|apikey|bot) +`)
	// standIn is what takes a credential's place: a variable, a parameter of SQL, or the mask.
	standIn = regexp.MustCompile(`^([$\x00]+(\{[^}]*\}?|\(.*|[A-Z_\d]+)|\?|\*+|true|false|null|None)[,;)]*$`)
)

// findForms returns the credentials that text gives away by how they are written.
func findForms(text string) (found []span) {
	lower := strings.ToLower(text)
	for _, f := range forms {
		for _, match := range f.find(text, lower) {
			found = append(found, span{match[len(match)-2], match[len(match)-1]})
		}
	}
	found = slices.Concat(found, findFlags(text), findPairs(text), findInDocuments(text, lower))
	for i := range found {
		found[i] = found[i].bare(text)
	}
	return slices.DeleteFunc(found, func(s span) bool { return s.from >= s.to || standIn.MatchString(text[s.from:s.to]) })
}

// bare leaves out the quotes around a value, and the Bearer before it.
func (s span) bare(text string) span {
	if value := text[s.from:s.to]; len(value) >= 2 && strings.Contains(`"'`, value[:1]) && value[0] == value[len(value)-1] {
		s = span{s.from + 1, s.to - 1}
	}
	s.from += len(authScheme.FindString(text[s.from:s.to]))
	return s
}

// findFlags finds the likes of --password VALUE.
func findFlags(text string) (found []span) {
	if !strings.Contains(text, " -") && !strings.HasPrefix(text, "-") {
		return nil
	}
	for _, match := range findAll(longFlag, text) {
		if name := text[match[2]:match[3]]; Named(name) && !switchFlag.MatchString(name) {
			found = append(found, span{match[4], match[5]})
		}
	}
	return found
}

// findPairs finds the likes of name=value and name: value.
func findPairs(text string) (found []span) {
	for at := range len(text) {
		if text[at] != '=' && text[at] != ':' {
			continue
		}
		p := pairAt(text, at)
		if p.name == "" {
			continue
		}
		value := p.fieldValue
		if text[at] == '=' {
			value = p.assignedValue
		}
		if size := value(); size > 0 {
			from := len(text) - len(p.after)
			found = append(found, span{from, from + size})
		}
	}
	return found
}

// pair is a name and the text on either side of it, without the sign that joins it to its value.
type pair struct {
	before, name, after string
	quoted              bool // the name is, as in JSON
}

func pairAt(text string, sign int) pair {
	const longestName = 80
	end := len(strings.TrimRight(text[:sign], ` \"'`))
	start := end
	for start > 0 && end-start < longestName && isNamePart(text[start-1]) {
		start--
	}
	p := pair{before: text[:start], name: text[start:end], after: text[sign+1:], quoted: strings.ContainsAny(text[end:sign], `"'`)}
	if text[sign] == ':' || end < sign {
		p.after = strings.TrimLeft(p.after, " >")
	}
	if plain, err := url.QueryUnescape(p.name); err == nil {
		p.name = plain
	}
	return p
}

func isNamePart(c byte) bool {
	return c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z' || strings.IndexByte("_.%-[]", c) >= 0
}

var (
	quotedValue = regexp.MustCompile(`^("(\\.|[^"\\\n])*"|\\"[^"\n]*\\"|'(\\.|[^'\\\n])*'|\{[^{}"\n]+\})`)
	bareValue   = regexp.MustCompile(`^[^\s"']*`)
	nextPair    = regexp.MustCompile(`[;&][\w.%-]+=|;$`)
	headerName  = regexp.MustCompile(`^[A-Za-z]+(-[A-Za-z\d]+)+$`)
)

// assignedValue returns the length of the credential after name=, or 0.
func (p pair) assignedValue() int {
	inURL := p.before != "" && strings.Contains("?&#", p.before[len(p.before)-1:])
	listed := inURL || strings.HasSuffix(p.before, ";") || strings.HasPrefix(p.name, "--") || p.name == strings.ToUpper(p.name)
	named := listed && Named(p.name) || !listed && surelyNamed(p.name)
	named = named || strings.EqualFold(p.name, "pwd") && !strings.HasPrefix(p.after, "/") // ODBC's, and not the shell's
	if !named && !inURL {
		return 0
	}
	if quoted := quotedValue.FindString(p.after); named && quoted != "" {
		return len(quoted)
	}
	const longestValue = 16 << 10
	value := p.after[:min(len(p.after), longestValue)]
	if end := strings.IndexAny(value, "&#"); inURL && end >= 0 {
		value = value[:end]
	}
	scheme := authScheme.FindString(value)
	value = bareValue.FindString(value[len(scheme):])
	if next := nextPair.FindStringIndex(value); next != nil {
		value = value[:next[0]]
	}
	// A parameter may hold another URL, escaped.
	if plain, _ := url.QueryUnescape(value); !named && (plain == value || len(findForms(plain)) == 0) {
		return 0
	}
	return len(scheme) + len(value)
}

// fieldValue returns the length of the credential after name: in JSON, YAML or a header, or 0.
func (p pair) fieldValue() int {
	lead := strings.TrimRight(p.before, " \t<>-")
	startsLine := lead == "" || strings.Contains("\n\"'", lead[len(lead)-1:]) || strings.HasSuffix(lead, "-H")
	isQuoted := strings.IndexAny(p.after[:min(len(p.after), 1)], `"'\`) == 0
	if !startsLine && !isQuoted || !surelyNamed(p.name) && (!headerName.MatchString(p.name) || !Named(p.name)) {
		return 0
	}
	if isQuoted || p.quoted {
		return len(quotedValue.FindString(p.after))
	}
	if end := strings.IndexAny(p.after, "\r\n\"'"); end >= 0 {
		return end
	}
	return len(p.after)
}
