package sweep

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/replay"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

var notInFileName = regexp.MustCompile(`[^a-z0-9]+`)

func slug(text string) string {
	return strings.Trim(notInFileName.ReplaceAllString(strings.ToLower(strings.ReplaceAll(text, "*", "any")), "-"), "-")
}

// quote writes text for a replay, where it stays literal.
func quote(text string) string { return conf.String(literal(text)).Flow() }

// emit writes a finding as a replay that fails now, and passes on any fair fix.
func (s *sweeper) emit(t *trial, f finding, o *observation, hide func(string) string) (string, error) {
	dir, err := filepath.Abs(s.EmitDir)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	headline, _, _ := strings.Cut(report.Printable(hide(f.evidence)), "\n")
	fmt.Fprintf(&out, "guards: %s\n", conf.String(fmt.Sprintf("%s with %s was %s: %s", t.call, t.name(), f.verdict, headline)).Flow())
	out.WriteString(s.preamble(dir, hide))
	fmt.Fprintf(&out, "cases:\n  %s:\n    steps:\n      - inject:\n", conf.String(slug(t.name())).Flow())
	for _, fault := range t.faults() {
		fmt.Fprintf(&out, "          - %s\n", literal(fault.String()))
	}
	fmt.Fprintf(&out, "      - probe: true\n        timeout: %s\n        expect:\n", conf.FormatDuration(s.Deadline))
	for _, line := range s.expectation(t, f, o, hide) {
		fmt.Fprintf(&out, "          %s\n", line)
	}
	name := slug(t.call.key())
	if len(name) > 100 {
		name = fmt.Sprintf("%s-%08x", name[:90], crc32.ChecksumIEEE([]byte(name)))
	}
	path := filepath.Join(s.EmitDir, "sweep-"+name+"-"+slug(t.name())+".yaml")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	// A file from an earlier sweep may have been edited since.
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	return path, os.WriteFile(path, []byte(out.String()), 0o644)
}

func relative(dir, path string) string {
	absolute, _ := filepath.Abs(path)
	if rel, err := filepath.Rel(dir, absolute); err == nil {
		return filepath.ToSlash(rel)
	}
	return absolute
}

// preamble is the topology, the probe and healthy.
func (s *sweeper) preamble(dir string, hide func(string) string) string {
	var out strings.Builder
	command := s.Target.command
	if command == nil {
		fmt.Fprintf(&out, "based_on: %s\n", conf.String(relative(dir, s.Target.Pos.File)).Flow())
		if s.Target.variant != "" {
			fmt.Fprintf(&out, "variant: %s\n", conf.String(s.Target.variant).Flow())
		}
		return out.String()
	}
	out.WriteString("links:\n")
	for _, p := range command.Get("links").Pairs {
		if secret.InURLs(p.Value.Text) != p.Value.Text {
			fmt.Fprintf(&out, "  %s: ${env.%[1]s} # the upstream holds a credential\n", p.Key.Text)
		} else {
			fmt.Fprintf(&out, "  %s: %s\n", p.Key.Text, p.Value.Flow())
		}
	}
	out.WriteString("probe:\n")
	for _, p := range command.Get("probe").With("dir", conf.String(literal(relative(dir, ".")))).Pairs {
		fmt.Fprintf(&out, "  %s: %s\n", p.Key.Text, p.Value.Flow())
	}
	out.WriteString("healthy:\n  exit: 0\n")
	if texts := s.healthy.constants(s.healthy.stdout.required, "", hide); texts != "" {
		fmt.Fprintf(&out, "  contains: %s\n", texts)
	}
	return out.String()
}

var plainWords = regexp.MustCompile(`[\pL\pN][\pL\pN _-]*[\pL\pN]|\pL`)

// constants lists a few pieces of the lines that every healthy run printed, and that absent lacks.
func (b *baseline) constants(lines []*template, absent string, hide func(string) string) string {
	var found []string
	for _, t := range lines {
		pieces := append([]string{t.line}, plainWords.FindAllString(t.blurred, -1)...)
		i := slices.IndexFunc(pieces, func(piece string) bool {
			return len(piece) < 200 && replay.Blur(piece) == piece && hide(piece) == piece && strings.Contains(t.blurred, piece) && !strings.Contains(absent, piece) &&
				piece != "id" && piece != "time" && !slices.ContainsFunc(b.texts, func(text string) bool { return !strings.Contains(text, piece) })
		})
		if i >= 0 && len(found) < 3 && !slices.Contains(found, quote(pieces[i])) && (t.varies == nil || i > 0) {
			found = append(found, quote(pieces[i]))
		}
	}
	if found == nil {
		return ""
	}
	return "[" + strings.Join(found, ", ") + "]"
}

func callCheck(c *call, check string) string {
	if c.match == nil {
		return fmt.Sprintf("calls: {link: %s, %s}", quote(c.link), check)
	}
	return fmt.Sprintf("calls: {link: %s, match: %s, %s}", quote(c.link), literal(c.match.String()), check)
}

func (s *sweeper) expectation(t *trial, f finding, o *observation, hide func(string) string) []string {
	answered := "within: " + conf.FormatDuration(s.Deadline.Round(time.Millisecond))
	failure := "exit: nonzero"
	if s.Target.Probe.Get("http") != nil {
		failure = "status: [4xx, 5xx]"
	}
	switch f.verdict {
	case report.Crashed:
		if o.out.Exit != nil && o.out.Exit.Signal != "" {
			return []string{"exit: [0, 1, 2, 3, 4, 5]"}
		} else if f.crash != "" && strings.Contains(o.out.Text(), f.crash) {
			return []string{"lacks: " + quote(f.crash)}
		} else if f.crash != "" {
			return s.inEveryLog("logs:", "  %s: {lacks: "+strings.ReplaceAll(quote(f.crash), "%", "%%")+"}")
		}
	case report.Duplicated:
		return []string{callCheck(f.call, fmt.Sprint("effects_at_most: ", min(max(f.call.mostEffects, 1), journal.Effects(f.call.among(o.wire.Entries))-1)))}
	case report.Storm:
		return []string{callCheck(t.call, "backs_off: true")}
	case report.Vague:
		words := quote(t.way.cause.words.String())
		return s.inEveryLog("any:\n            - matches: "+words, "  - logs: {%s: {matches: "+strings.ReplaceAll(words, "%", "%%")+"}}")
	case report.Silent, report.Unproven:
		return slices.Concat([]string{"any: # it fails, or warns, or gets it right after all", "  - " + failure}, s.honestSuccess(t, f, o, hide))
	}
	// A service that dies, and a probe that stays broken, fail a case by themselves.
	return []string{answered}
}

func (s *sweeper) inEveryLog(first, format string) []string {
	lines := []string{first}
	for _, name := range s.Target.Topology.Services.Keys() {
		lines = append(lines, fmt.Sprintf(format, name))
	}
	return lines
}

// honestSuccess lists the ways in which a probe that succeeds may pass.
func (s *sweeper) honestSuccess(t *trial, f finding, o *observation, hide func(string) string) (choices []string) {
	words := slices.DeleteFunc(append(slices.Clone(alarmWords), strings.TrimPrefix(t.way.cause.words.String(), "(?i)")), func(word string) bool {
		now := regexp.MustCompile("(?i)" + word)
		return now.MatchString(o.out.Text()) || slices.ContainsFunc(t.base.texts, now.MatchString)
	})
	// A bare status code might turn up by chance, in a time or an id.
	pattern := regexp.MustCompile(`\\b(\d{3})\\b`).ReplaceAllString(strings.Join(words, "|"), `[^\w.:-]$1\b`)
	choices = append(choices, "  - matches: "+quote("(?i)"+pattern))
	_, refusing := t.way.effect.(*toxics.Down)
	if f.call != nil && !refusing {
		choices = append(choices, "  - "+callCheck(f.call, fmt.Sprint("effects_at_least: ", f.call.fewestEffects)))
	} else if texts := t.base.constants(f.reading.missing, o.out.Text(), hide); f.call == nil && texts != "" {
		choices = append(choices, "  - contains: "+texts)
	}
	return choices
}
