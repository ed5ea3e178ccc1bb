package sweep

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/faultproxy/faultproxy/internal/alarm"
	"github.com/faultproxy/faultproxy/internal/proto"
	"github.com/faultproxy/faultproxy/internal/report"
)

var (
	// commonLog is the access log that most web servers write.
	commonLog = regexp.MustCompile(`"[A-Z]+ \S+ HTTP/[\d.]+\W*" +\d{3}\b`)
	status    = regexp.MustCompile(`\b[1-5]\d\d\b`)
	level     = regexp.MustCompile(`(?i)\b(trace|debug|info|notice|warn|warning|error|INF|WRN|ERR)\b`)
)

// accessLogForm is the same for all the lines of one access log, whatever their status.
func accessLogForm(line string) string {
	for _, digits := range status.FindAllString(line, -1) {
		code, _ := strconv.Atoi(digits)
		line = strings.Replace(line, digits+" "+http.StatusText(code), digits, 1)
	}
	return outline(level.ReplaceAllString(blur(line), ""))
}

// withoutAccessLog takes out the lines that a service writes for every request. A status there is its own answer, or a mere record.
func (b *baseline) withoutAccessLog(logs []string) []string {
	forms := map[string]bool{}
	for _, line := range b.logs.runs[0] {
		if status.MatchString(line) {
			forms[accessLogForm(line)] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(logs), func(line string) bool {
		return commonLog.MatchString(line) || status.MatchString(line) && forms[accessLogForm(line)]
	})
}

// causeInOutput returns the line in which the probe's output gives the cause, or "".
func (g *grader) causeInOutput() string {
	lines := slices.DeleteFunc(slices.Clone(g.lines), commonLog.MatchString)
	if g.crash != "" || strings.Contains(g.out.Stderr, traceback) {
		lines = g.base.linesOf(g.mode.withoutEcho(withoutFrames(g.out.Text())), g.observation)
	}
	if g.echoed && g.warning == "" && g.mode.cause == proto.WebPage {
		return "" // to print a page's type as one passes it on is not to object to it
	}
	if g.crash != "" && g.mode.spoilsData() {
		return said(blamesReply, lines, g.base.told)
	}
	if g.failed || g.warning != "" {
		// Its news is no result here, so a word counts even if the healthy result has it too.
		return said(g.mode.cause.Words, without(lines, without(lines, g.news)), nil)
	}
	if said(g.mode.cause.Words, g.news, nil) == "" {
		return ""
	}
	return said(g.mode.cause.Words, lines, g.base.told)
}

func (g *grader) ownLogs() []string {
	return g.base.withoutAccessLog(g.base.logs.compare(g.base.linesOf(g.mode.withoutEcho(withoutFrames(g.logs)), g.observation)).extra)
}

// blamable is the causes that a program may wrongly point to. The words for a wrong shape are too common to show that.
var blamable = []*proto.Cause{proto.Unauthorized, proto.NotFound, proto.RateLimited, proto.ServerError, proto.Unavailable, proto.TimedOut, proto.Refused, proto.WasReset, proto.CutShort, proto.WebPage}

func (g *grader) vagueness() string {
	lines := slices.Concat(g.news, g.ownLogs())
	for _, other := range blamable {
		if line := said(other.Words, lines, nil); line != "" && other != g.mode.cause {
			return "it points to " + other.Name + ": " + report.Shorten(line, 200)
		}
	}
	if message := cmp.Or(said(alarm.Words, g.news, nil), lastOf(g.news)); message != "" {
		return "neither its output nor its logs say so. It only said: " + report.Shorten(message, 200)
	}
	return "neither its output nor its logs say so"
}

func lastOf(lines []string) string { return strings.Join(lines[max(len(lines)-1, 0):], "") }
