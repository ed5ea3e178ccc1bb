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
	"github.com/faultproxy/faultproxy/internal/files"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/probe"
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
func (s *sweeper) emit(t *trial, f finding, o *observation) (string, error) {
	dir, err := filepath.Abs(s.EmitDir)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	out.WriteString(findingLine(t))
	headline, _, _ := strings.Cut(report.Printable(f.evidence), "\n")
	fmt.Fprintf(&out, "guards: %s\n", conf.String(fmt.Sprintf("%s with %s was %s: %s", t.call, t.name(), f.grade, headline)).Flow())
	out.WriteString(s.preamble(dir))
	fmt.Fprintf(&out, "cases:\n  %s:\n    steps:\n      - inject:\n", conf.String(slug(t.name())).Flow())
	for _, fault := range t.faults() {
		fmt.Fprintf(&out, "          - %s\n", literal(fault.String()))
	}
	fmt.Fprintf(&out, "      - probe: true\n        timeout: %s\n        expect:\n", conf.FormatDuration(s.Deadline))
	for _, line := range s.expectation(t, f, o) {
		fmt.Fprintf(&out, "          %s\n", line)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	path, written := s.fileOf(t)
	s.emitted[path] = true
	if written { // by an earlier sweep, and it may have been edited since
		return path, nil
	}
	return path, files.Replace(map[string][]byte{path: []byte(out.String())})
}

// findingLine is the first line of an emitted replay, by which a later sweep knows whose it is.
func findingLine(t *trial) string {
	return fmt.Sprintf("# finding %08x\n", crc32.ChecksumIEEE([]byte(t.call.key()+" "+t.name())))
}

// fileOf picks a finding's file, and reports whether it is written already. Calls whose names differ only in signs get a number.
func (s *sweeper) fileOf(t *trial) (path string, written bool) {
	name := slug(t.call.key())
	if len(name) > 100 {
		name = fmt.Sprintf("%s-%08x", name[:90], crc32.ChecksumIEEE([]byte(name)))
	}
	for n, suffix := 2, ""; ; n, suffix = n+1, fmt.Sprint("-", n) {
		path = filepath.Join(s.EmitDir, "sweep-"+name+"-"+slug(t.name())+suffix+".yaml")
		text, _ := os.ReadFile(path)
		if !s.emitted[path] && !isAnothers(string(text), t) {
			return path, len(text) > 0
		}
	}
}

var guardedCall = regexp.MustCompile(`^guards: "?(.*?) with \S+( once| later)? was `)

// isAnothers reports whether a replay was emitted for some other finding.
func isAnothers(replay string, t *trial) bool {
	if strings.HasPrefix(replay, "# finding ") {
		return !strings.HasPrefix(strings.Replace(replay, "\r", "", 1), findingLine(t))
	}
	guarded := guardedCall.FindStringSubmatch(replay)
	return guarded != nil && guarded[1] != strings.Trim(conf.String(t.call.String()).JSON(), `"`)
}

func relative(dir, path string) string {
	absolute, _ := filepath.Abs(path)
	if rel, err := filepath.Rel(dir, absolute); err == nil {
		return filepath.ToSlash(rel)
	}
	return absolute
}

// preamble is the topology, the probe and healthy.
func (s *sweeper) preamble(dir string) string {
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
		upstream, remark := p.Value, ""
		if typed := strings.ReplaceAll(upstream.Text, "$$", "$"); secret.Hide(typed) != typed {
			upstream, remark = conf.String("${env."+p.Key.Text+"}"), " # the upstream holds a credential"
		}
		if s.protocols[p.Key.Text].Takes(toxics.HTTP) {
			upstream = conf.Encode(map[string]*conf.Node{"upstream": upstream}).With("rewrite", conf.Encode(map[string]bool{"urls": true}))
		}
		fmt.Fprintf(&out, "  %s: %s%s\n", p.Key.Text, upstream.Flow(), remark)
	}
	run, unnamed := secretsAsVariables(command.Get("probe").Get("run"), s.Target.Topology.Env)
	if unnamed != nil {
		fmt.Fprintf(&out, "# The command had credentials in it. Set %s to them.\n", strings.Join(unnamed, ", "))
	}
	out.WriteString("probe:\n")
	for _, p := range command.Get("probe").With("run", run).With("dir", conf.String(literal(relative(dir, ".")))).Pairs {
		fmt.Fprintf(&out, "  %s: %s\n", p.Key.Text, p.Value.Flow())
	}
	out.WriteString("healthy:\n  exit: 0\n")
	if texts := s.healthy.constants(s.healthy.stdout.required, ""); texts != "" {
		fmt.Fprintf(&out, "  contains: %s\n", texts)
	}
	return out.String()
}

var plainWords = regexp.MustCompile(`[\pL\pN][\pL\pN _-]*[\pL\pN]|\pL`)

// constants lists a few pieces of the lines that every healthy run printed, and that absent lacks.
func (b *baseline) constants(lines []*template, absent string) string {
	var found []string
	for _, t := range lines {
		pieces := append([]string{t.line}, plainWords.FindAllString(t.blurred, -1)...)
		i := slices.IndexFunc(pieces, func(piece string) bool {
			return len(piece) < 200 && probe.Blur(piece) == piece && secret.Hide(piece) == piece && strings.Contains(t.blurred, piece) && !strings.Contains(absent, piece) &&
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

func (s *sweeper) expectation(t *trial, f finding, o *observation) []string {
	answered := "within: " + conf.FormatDuration(s.Deadline.Round(time.Millisecond))
	failure := "exit: nonzero"
	if s.Target.Probe.Get("http") != nil {
		failure = "status: [4xx, 5xx]"
	}
	switch f.grade {
	case report.Crashed:
		if o.out.Exit != nil && o.out.Exit.Signal != "" {
			return []string{"exit: [0, 1, 2, 3, 4, 5]"}
		} else if f.crash != "" && strings.Contains(o.out.Text(), f.crash) {
			return []string{"lacks: " + quote(f.crash)}
		} else if f.crash != "" {
			return s.inEveryLog("logs:", "  %s: {lacks: "+strings.ReplaceAll(quote(f.crash), "%", "%%")+"}")
		}
	case report.Duplicated:
		return []string{callCheck(f.call, fmt.Sprint("effects_at_most: ", min(max(f.call.mostEffects, 1), journal.Effects(f.call.among(o.wire.Entries)).Most-1)))}
	case report.Storm:
		return []string{callCheck(t.call, "backs_off: true")}
	case report.Vague:
		words := quote(t.mode.cause.Words.String())
		return s.inEveryLog("any:\n            - matches: "+words, "  - logs: {%s: {matches: "+strings.ReplaceAll(words, "%", "%%")+"}}")
	case report.Silent, report.Unproven:
		return slices.Concat([]string{"any: # it fails, or warns, or gets it right after all", "  - " + failure}, s.honestSuccess(t, f, o))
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
func (s *sweeper) honestSuccess(t *trial, f finding, o *observation) (choices []string) {
	words := slices.DeleteFunc(append(slices.Clone(alarmWords), strings.TrimPrefix(t.mode.cause.Words.String(), "(?i)")), func(word string) bool {
		now := regexp.MustCompile("(?i)" + word)
		return now.MatchString(o.out.Text()) || slices.ContainsFunc(t.base.texts, now.MatchString)
	})
	// A bare status code might turn up by chance, in a time or an id.
	pattern := regexp.MustCompile(`\\b(\d{3})\\b`).ReplaceAllString(strings.Join(words, "|"), `[^\w.:-]$1\b`)
	choices = append(choices, "  - matches: "+quote("(?i)"+pattern))
	_, refusing := t.mode.effect.(*toxics.Down)
	if f.call != nil && !refusing {
		choices = append(choices, "  - "+callCheck(f.call, fmt.Sprint("effects_at_least: ", f.call.fewestEffects)))
	} else if texts := t.base.constants(f.reading.missing, o.out.Text()); f.call == nil && texts != "" {
		choices = append(choices, "  - contains: "+texts)
	}
	return choices
}
