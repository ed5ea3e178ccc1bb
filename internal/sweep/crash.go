package sweep

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/alarm"
	"github.com/faultproxy/faultproxy/internal/probe"
)

const traceback = "Traceback (most recent call last)"

var (
	crashes = regexp.MustCompile(`(?m)^panic: |^fatal error: |http: panic serving|^Exception in thread |thread '.*'.* panicked at|^Node\.js v\d|` +
		`^Unhandled exception\.|^PHP Fatal error: +Uncaught|^\S+\.rb:\d+:in .*\(\w+(::\w+)*\)$|Segmentation fault|\(core dumped\)`)
	// uncaughtByHandler is how web frameworks log an exception that reached them: Flask, Django, ASGI servers, gunicorn and aiohttp, Rails, servlets, and most others.
	uncaughtByHandler = regexp.MustCompile(`Exception on /|Internal Server Error: /|Exception in ASGI application|Error handling request|Completed 500 |` +
		`Servlet\.service\(\)|(?i:\bun(caught|handled) (exception|error))`)
	loggedError = regexp.MustCompile(`\b(ERROR|CRITICAL)\b[^\n]*\n$`)
	topFrame    = regexp.MustCompile(`in (<module>|_run_module_as_main)`)
	// frames is the code that a stack trace quotes: Python's, Go's, that of Java and its like, and the line that Node points at.
	frames = regexp.MustCompile(`(?m)^[ |]+File ".*\n([ |]{4,}.*\n)*|^.*\n\t.*\.go:\d+.*\n|^\s+(at|from) .*\n|^.*\n *\^+ *\n`)
	// blamesReply is how an exception shows that it came of a reply's body. A parser's own words do not.
	blamesReply = regexp.MustCompile(`(?i)response|reply|answer|server|html|content.type`)
)

// crashIn returns the sign that a command met something that it did not handle, or "".
// news is the lines that a healthy run does not print.
func crashIn(o *probe.Output, news []string) string {
	if o.Exit == nil {
		return ""
	}
	if o.Exit.Signal != "" {
		return o.Exit.String()
	}
	// The exit code may be 0 all the same: a thread died, or a script went on.
	if sign := crashes.FindString(strings.Join(news, "\n")); sign != "" {
		return sign
	}
	// An uncaught traceback starts at the top of the program, is the last thing that Python prints, and no logger introduces it.
	first, last := strings.Index(o.Stderr, traceback), strings.LastIndex(o.Stderr, traceback)
	if first < 0 || o.Exit.Code != 1 || loggedError.MatchString(o.Stderr[:first]) {
		return ""
	}
	lines := strings.Split(strings.TrimSpace(o.Stderr[last:]), "\n")[1:]
	if len(lines) == 0 || !topFrame.MatchString(lines[0]) {
		return ""
	}
	for len(lines) > 0 && strings.HasPrefix(lines[0], " ") {
		lines = lines[1:]
	}
	if len(lines) > 1 && alarm.Words.MatchString(lines[len(lines)-1]) {
		return "" // the program went on to say something of its own
	}
	return traceback
}

// withoutFrames leaves what a stack trace says, without the code, whose words are the same for any cause.
func withoutFrames(text string) string {
	if len(text) > mostRead {
		return text
	}
	return frames.ReplaceAllString(text+"\n", "")
}

// lastWords is the line in which a crash says what it was.
func lastWords(sign string, out *probe.Output, news []string) string {
	if sign == traceback && strings.Contains(out.Stderr, traceback) {
		lines := linesOf(withoutFrames(out.Stderr[strings.LastIndex(out.Stderr, traceback):]))
		return lines[min(1, len(lines)-1)]
	}
	if i := slices.IndexFunc(news, func(line string) bool { return strings.Contains(line, sign) }); i >= 0 && !strings.HasPrefix(sign, "Node.js") {
		return news[i]
	}
	return cmp.Or(said(alarm.Words, linesOf(withoutFrames(out.Stderr)), nil), sign)
}

// lastLineAfter returns the last of the lines that follow the first, to end a sentence with.
func lastLineAfter(lines []string) string {
	if len(lines) < 2 {
		return ""
	}
	return "; it last printed: " + strings.TrimSpace(lines[len(lines)-1])
}
