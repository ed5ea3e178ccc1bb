package sweep

import (
	"regexp"
	"strings"

	"github.com/faultproxy/faultproxy/internal/replay"
)

// alarmWords are how programs tell people that something is wrong, whatever it is.
var alarmWords = []string{
	`err(or)?s?\b`, `warn`, `fail`, `fatal`, `exception`, `could ?n[o']t`, `can ?n[o']t|can't`, `unable`, `unavailable`, `unreachable`,
	`denied`, `refused`, `rejected`, `invalid`, `unexpected`, `malformed`, `time[ds]?.?out`, `retry`, `giving up|gave up`, `degraded`, `stale`,
	`fall(ing|en)?.?back|fell back`, `partial`, `incomplete`, `problem`, `trouble`, `went wrong`, `abort`, `out.of.date|outdated`,
	`not (been )?(saved|sent|stored|recorded|written|confirmed|delivered)`, `offline`, `cached`, `skipp(ed|ing)`, `[⚠✗✘❌]`,
}

var (
	alarm = regexp.MustCompile(`(?i)` + strings.Join(alarmWords, "|"))
	// allClear is an alarm word that is being denied, as in "0 errors" and "failed: false".
	allClear = regexp.MustCompile(`(?i)\b(0|no|zero|without) (errors?|warnings?|failures?|failed|problems?|skipped|retries)\b|` +
		`\b\w*(errors?|warnings?|failures?|failed|degraded|stale|partial|cached|skipped)"?\s?[=:]\s?(0\b|null|none|nil|false|""|\[\]|\{\})`)
	// routine is a line that reports a result, even an empty one, or is marked as chatter.
	routine = regexp.MustCompile(`(?i)\b(no|0|zero|nothing|none|empty|info|debug|trace|done|ok|success\w*|finished|completed?)\b`)

	crashes = regexp.MustCompile(`(?m)^panic: |^fatal error: |http: panic serving|^Exception in thread |thread '.*'.* panicked at|^Node\.js v\d|` +
		`^Unhandled exception\.|^PHP Fatal error: +Uncaught|^\S+\.rb:\d+:in .*\(\w+(::\w+)*\)$|Segmentation fault|\(core dumped\)`)
	loggedError = regexp.MustCompile(`\b(ERROR|CRITICAL)\b[^\n]*\n$`)
)

const traceback = "Traceback (most recent call last)"

// said returns the first of lines in which words stand more often than in any healthy run.
func said(words *regexp.Regexp, lines []string, whole string, healthy []string) string {
	count := func(text string) int {
		return len(words.FindAllStringIndex(allClear.ReplaceAllString(withoutNoise(text), ""), -1))
	}
	now := count(whole)
	for _, text := range healthy {
		if now == 0 || now <= count(text) {
			return ""
		}
	}
	for _, line := range lines {
		if count(line) > 0 {
			return line
		}
	}
	return ""
}

// noise is where a number or a word may stand by chance: addresses, ids, times and amounts.
var noise = regexp.MustCompile(`\w+://[^\s"']+[^\s"':,]|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\d[\d:.,]*[:.,]\d+|\b\d+ ?(ms|µs|us|ns)\b`)

func withoutNoise(text string) string {
	const most = 1 << 20
	return noise.ReplaceAllString(text[:min(len(text), most)], " ")
}

// crashIn returns the sign that a command died of something that it did not handle, or "".
func crashIn(o *replay.Output) string {
	if o.Exit == nil || o.Exit.Code == 0 {
		return ""
	}
	if o.Exit.Signal != "" {
		return o.Exit.String()
	}
	if sign := crashes.FindString(o.Text()); sign != "" {
		return sign
	}
	// An uncaught traceback is the last thing that Python prints, and no logger introduces it.
	first, last := strings.Index(o.Stderr, traceback), strings.LastIndex(o.Stderr, traceback)
	if first < 0 || o.Exit.Code != 1 || loggedError.MatchString(o.Stderr[:first]) {
		return ""
	}
	lines := strings.Split(strings.TrimSpace(o.Stderr[last:]), "\n")[1:]
	for len(lines) > 0 && strings.HasPrefix(lines[0], " ") {
		lines = lines[1:]
	}
	if len(lines) > 1 && alarm.MatchString(lines[len(lines)-1]) {
		return "" // the program went on to say something of its own
	}
	return traceback
}
