package sweep

import (
	"maps"
	"regexp"
	"strings"

	"github.com/faultproxy/faultproxy/internal/probe"
)

// alarmWords are how programs tell people that something is wrong, whatever it is.
var alarmWords = []string{
	// It went wrong.
	`err(or)?s?\b`, `warn`, `fail`, `fatal`, `critical`, `exception`, `problem`, `trouble`, `went wrong`, `abort`, `unsuccessful`, `\b(sorry|oops)\b`, `[⚠✗✘✖❌]`,
	`(could|did|was) ?n[o'’]t|can ?n[o'’]t|can['’]t`, `unable`, `giving up|gave up`, `retry|try again`,
	// How.
	`unavailable`, `unreachable`, `denied`, `refused`, `rejected`, `invalid`, `unexpected`, `malformed`, `unreadable`, `corrupt`, `broken`, `time[ds]?.?out`, `offline`,
	`no (answer|response|reply|connection)`, `interrupted|truncated`, `\bdown\b`, `(?-i:\bUNKNOWN\b ?[:-])`, `\b(http|status)\W{1,3}[45]\d\d\b`, `(?-i:\bE(CONN[A-Z]+|PIPE)\b)`,
	// The result is not the whole or the usual one.
	`degraded`, `stale`, `partial`, `incomplete`, `out.of.date|outdated`, `last.known`, `skipp(ed|ing)`, `omitted`, `unconfirmed`, `[=:]\s?"?(pending|queued)|queued for`,
	`fall(ing|en)?.?back|fell back`, `cache`, `mirror|\bbackup\b|secondary|replica\b`, `(may|might) (not )?(be|have) (missing|short|wrong|old|inaccurate|current|complete|accurate|up|been)\b`, `stopped (after|early|at)`,
	// The exchange did not happen. Other denials, such as "not registered", may be a wrong result.
	`(not|n['’]t) (been |be )?(respond|answer|reach|available|working|loaded|fetched|retrieved|received|refreshed|synced|checked|verified|` +
		`saved|sent|stored|recorded|written|confirmed|delivered|applied|uploaded|submitted|placed|created)`,
	// A logger's level, as a number or a letter; and a flag.
	`\blevel"?\s?[=:]\s?[456]0\b`, `(?-i:\[[WE]\]|\bWRN\b|\bFTL\b|(?m:^[WEF]\d{4} ))`,
	`\b(ok|success(ful)?|succeeded|healthy|complete|fresh)"?\s?[=:]\s?false`, `\bnot ok\b`,
	// "Error", "warning", "failed" and "cannot" in other languages.
	`fehler|fehlgeschlagen|achtung|konnte nicht|nicht (erreichbar|verfügbar|möglich)`, `erreur|échec|échou|avertissement|attention ?[:!]|impossib|indisponi|injoignable`,
	`\berro(re)?\b|fall[oó]|fallit|falh[ao]|aviso|avviso|advertencia|atenci[oó]n|attenzione|no se p(udo|uede)|não foi possível`,
	`\bfout|mislukt|waarschuwing|varning|advarsel|misslycka|błąd|ostrzeżenie|nie udało|chyba|\bhata\b|uyarı|başarısız`,
	`ошибк|не удалось|предупрежд|недоступ|помилк`, `错误|錯誤|失败|失敗|警告|无法|無法|エラー|できません|오류|실패|경고`,
}

var (
	alarm = regexp.MustCompile(`(?i)` + strings.Join(alarmWords, "|"))
	// allClear is an alarm word that is being denied, as in "0 errors" and "failed: false".
	allClear = regexp.MustCompile(`(?i)\b(0|no|zero|without|nothing) (err|warn|fail|problem|critical|exception|skip|retr|stale|outdated|invalid|broken|rejected)\w*\b([^=]|$)|` +
		`(could|did|can) ?n[o'’]t find any|\b(no|nothing) (\w+ ){0,3}(found|to \w+)\W+skipp|` +
		`\b\w*(errors?|warnings?|failures?|failed|degraded|stale|partial|cached?|skipped|fallback)"?\s?[=:]\s?(0\b|null|none|<?nil|false|""|\[\]|\{\})`)
	// routine is a line that reports a result, even an empty one, or is marked as chatter.
	routine = regexp.MustCompile(`(?i)\b(no|0|zero|nothing|none|empty|info|debug|trace|done|ok|success\w*|finished|completed?|up.to.date|all clear|` +
		`keine?|aucune?|ning[uú]na?|nenhuma?|nessun[oa]?|geen)\b|не найден|没有|ありません`)

	crashes = regexp.MustCompile(`(?m)^panic: |^fatal error: |http: panic serving|^Exception in thread |thread '.*'.* panicked at|^Node\.js v\d|` +
		`^Unhandled exception\.|^PHP Fatal error: +Uncaught|^\S+\.rb:\d+:in .*\(\w+(::\w+)*\)$|Segmentation fault|\(core dumped\)`)
	loggedError = regexp.MustCompile(`\b(ERROR|CRITICAL)\b[^\n]*\n$`)
	topFrame    = regexp.MustCompile(`in (<module>|_run_module_as_main)`)
	// signIn is a path that hands out credentials.
	signIn = regexp.MustCompile(`(?i)token|log-?in|sign-?in|auth|session|refresh`)
)

const traceback = "Traceback (most recent call last)"

// spacing is what differs between a JSON text and the lines that are made of it.
var spacing = strings.NewReplacer(`"`, "", " ", "")

// said returns the first of lines with one of words that stands more often in whole than in any healthy text.
func said(words *regexp.Regexp, lines []string, whole string, healthy []string) string {
	count := func(text string) map[string]int {
		counts := map[string]int{}
		for _, word := range words.FindAllString(allClear.ReplaceAllString(withoutNoise(text), ""), -1) {
			counts[strings.ToLower(spacing.Replace(word))]++
		}
		return counts
	}
	fresh := count(whole)
	for i := 0; i < len(healthy) && len(fresh) > 0; i++ {
		usual := count(healthy[i])
		maps.DeleteFunc(fresh, func(word string, n int) bool { return n <= usual[word] })
	}
	for i := 0; i < len(lines) && len(fresh) > 0; i++ {
		for word := range count(lines[i]) {
			if fresh[word] > 0 {
				return lines[i]
			}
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
	if len(lines) > 1 && alarm.MatchString(lines[len(lines)-1]) {
		return "" // the program went on to say something of its own
	}
	return traceback
}
