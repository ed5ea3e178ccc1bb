package sweep

import (
	"maps"
	"regexp"
	"strings"

	"github.com/faultproxy/faultproxy/internal/scan"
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
	// retrying is a program that says it will try again.
	retrying = regexp.MustCompile(`(?i)retr(y|ie)|\bagain\b|attempt|\btr(y|ies|ying)\b|reconnect|back(ing)?.?off|erneut|versuch|réessa|nouvel essai|tentativ|reintent|повтор|重试|再試行|재시도`)
	// signIn is a path that hands out credentials.
	signIn = regexp.MustCompile(`(?i)token|log-?in|sign-?in|auth|session|refresh`)
)

// spacing is what differs between a JSON text and the lines that are made of it.
var spacing = strings.NewReplacer(`"`, "", " ", "")

// said returns the first of lines with one of words that stands more often in them than in the lines of any healthy run.
func said(words *regexp.Regexp, lines []string, healthy [][]string) string {
	count := func(lines ...string) map[string]int {
		counts, left := map[string]int{}, mostRead
		for i := 0; i < len(lines) && left > 0; i++ {
			line := withoutNoise(lines[i][:min(len(lines[i]), left)])
			left -= len(lines[i])
			if !scan.MayMatch(words, line) {
				continue
			}
			for _, word := range words.FindAllString(scan.ReplaceAll(allClear, line, ""), -1) {
				counts[strings.ToLower(spacing.Replace(word))]++
			}
		}
		return counts
	}
	// Lines that both have count alike on each side, and the patterns are slow, so those are not searched.
	own := lines
	if len(healthy) > 0 {
		own = without(lines, healthy[0])
	}
	fresh := count(own...)
	for i := 0; i < len(healthy) && len(fresh) > 0; i++ {
		now, usual := count(without(lines, healthy[i])...), count(without(healthy[i], lines)...)
		maps.DeleteFunc(fresh, func(word string, _ int) bool { return now[word] <= usual[word] })
	}
	for i := 0; i < len(own) && len(fresh) > 0; i++ {
		for word := range count(own[i]) {
			if fresh[word] > 0 {
				return own[i]
			}
		}
	}
	return ""
}

// noise is where a number or a word may stand by chance: addresses, ids, times and amounts.
var noise = regexp.MustCompile(`\w+://[^\s"']+[^\s"':,]|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\d[\d:.,]*[:.,]\d+|\b\d+ ?(ms|µs|us|ns)\b`)

// mostRead is how much of a text is searched for words.
const mostRead = 1 << 20

func withoutNoise(text string) string {
	return scan.ReplaceAll(noise, text[:min(len(text), mostRead)], " ")
}
