// Package alarm knows the words in which programs say that something is wrong.
package alarm

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/faultproxy/faultproxy/internal/scan"
)

// patterns each stand for one word in all its forms, or for a few that are alike.
var patterns = []string{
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
	// Words matches any of them.
	Words = regexp.MustCompile(`(?i)` + strings.Join(patterns, "|"))
	// allClear is an alarm word that is being denied, as in "0 errors" and "failed: false".
	allClear = regexp.MustCompile(`(?i)\b(0|no|zero|without|nothing) (err|warn|fail|problem|critical|exception|skip|retr|stale|outdated|invalid|broken|rejected)\w*\b([^=]|$)|` +
		`(could|did|can) ?n[o'’]t find any|\b(no|nothing) (\w+ ){0,3}(found|to \w+)\W+skipp|` +
		`\b\w*(errors?|warnings?|failures?|failed|degraded|stale|partial|cached?|skipped|fallback)"?\s?[=:]\s?(0\b|null|none|<?nil|false|""|\[\]|\{\})`)
	// Routine is a line that reports a result, even an empty one, or is marked as chatter.
	Routine = regexp.MustCompile(`(?i)[:=] ?no\b|\bno\W{1,2}\w|\b(0|zero|nothing|none|empty|info|debug|trace|done|ok|success\w*|finished|completed?|up.to.date|all clear|` +
		`keine?|aucune?|ning[uú]na?|nenhuma?|nessun[oa]?|geen)\b|не найден|没有|ありません`)
	// noise is where a number or a word may stand by chance: addresses, ids, times and amounts.
	noise = regexp.MustCompile(`\w+://[^\s"']+[^\s"':,]|\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\d[\d:.,]*[:.,]\d+|\b\d+ ?(ms|µs|us|ns)\b`)
)

var eachWord = sync.OnceValue(func() (words []*regexp.Regexp) {
	for _, pattern := range patterns {
		words = append(words, regexp.MustCompile(`(?i)`+pattern))
	}
	return words
})

// WithoutNoise blanks the parts of a text in which a word means nothing.
func WithoutNoise(text string) string { return scan.ReplaceAll(noise, text, " ") }

// WithoutAllClear drops the words of alarm that a text denies.
func WithoutAllClear(text string) string { return scan.ReplaceAll(allClear, text, "") }

// In lists the words of alarm in a text, each in the first form that it has there. It leaves out all forms of those in except.
func In(text string, except ...string) (found []string) {
	words := slices.DeleteFunc(slices.Clone(eachWord()), func(word *regexp.Regexp) bool { return slices.ContainsFunc(except, word.MatchString) })
	for line := range strings.Lines(text) {
		if !scan.MayMatch(Words, line) {
			continue
		}
		line = WithoutAllClear(WithoutNoise(line))
		words = slices.DeleteFunc(words, func(word *regexp.Regexp) bool {
			stands := scan.Match(word, line)
			if stands {
				found = append(found, word.FindString(line))
			}
			return stands
		})
	}
	return found
}
