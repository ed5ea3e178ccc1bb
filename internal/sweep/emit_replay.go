package sweep

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

func entry(key string, value *conf.Node) *conf.Node {
	return (&conf.Node{Kind: conf.Map}).With(key, value)
}

func list(items ...*conf.Node) *conf.Node { return &conf.Node{Kind: conf.List, Items: items} }

func literalText(text string) *conf.Node { return conf.String(literal(text)) }

// literalTree is a copy of n that no variable is put into.
func literalTree(n *conf.Node) *conf.Node {
	out := &conf.Node{Kind: n.Kind, Text: literal(n.Text), Plain: n.Plain}
	for _, item := range n.Items {
		out.Items = append(out.Items, literalTree(item))
	}
	for _, p := range n.Pairs {
		out.Pairs = append(out.Pairs, conf.Pair{Key: literalTree(p.Key), Value: literalTree(p.Value)})
	}
	return out
}

// replayOf is the text of a finding's replay, for a file in dir.
func (s *sweeper) replayOf(t *trial, f finding, o *observation, dir string) ([]byte, error) {
	headline, _, _ := strings.Cut(report.Printable(f.evidence), "\n")
	file := entry("guards", conf.String(fmt.Sprintf("%s with %s was %s: %s", t.call, t.name(), f.grade, headline)))
	comment := []string{findingLine(t)}
	if s.Target.command == nil {
		file = file.With("based_on", conf.String(relative(dir, s.Target.Pos.File)))
	} else {
		var remarks []string
		file, remarks = s.withCommand(file, dir)
		comment = append(comment, remarks...)
	}
	if s.Target.variant != "" {
		file = file.With("variant", conf.String(s.Target.variant))
	}
	steps := list(
		entry("inject", literalTree(conf.Encode(t.faults()))),
		entry("probe", conf.Encode(true)).With("timeout", conf.Encode(s.Deadline)).With("expect", s.expectation(t, f, o)))
	return file.With("cases", entry(slug(t.name()), entry("steps", steps))).YAML(comment...)
}

func relative(dir, path string) string {
	absolute, _ := filepath.Abs(path)
	if rel, err := filepath.Rel(dir, absolute); err == nil {
		return filepath.ToSlash(rel)
	}
	return absolute
}

// withCommand adds the links, the probe and healthy. The remarks say which variables the user has to set.
func (s *sweeper) withCommand(file *conf.Node, dir string) (_ *conf.Node, remarks []string) {
	var links *conf.Node
	for _, p := range s.Target.command.Get("links").Pairs {
		name, upstream := p.Key.Text, p.Value
		if typed := strings.ReplaceAll(upstream.Text, "$$", "$"); secret.Hide(typed) != typed {
			upstream, remarks = conf.String("${env."+name+"}"), append(remarks, "# Set "+name+" to its upstream, which holds a credential.")
		}
		if s.protocols[name].Takes(toxics.HTTP) {
			upstream = entry("upstream", upstream).With("rewrite", entry("urls", conf.Encode(true)))
		}
		links = links.With(name, upstream)
	}
	action := s.Target.command.Get("probe")
	run, unnamed := secretsAsVariables(action.Get("run"), s.Target.Topology.Env)
	if unnamed != nil {
		remarks = append(remarks, "# The command had credentials in it. Set "+strings.Join(unnamed, ", ")+" to them.")
	}
	healthy := entry("exit", conf.Encode(0))
	if texts := s.healthy.constants(s.healthy.stdout.required, ""); texts != nil {
		healthy = healthy.With("contains", conf.Encode(texts))
	}
	return file.With("links", links).With("probe", action.With("run", run).With("dir", literalText(relative(dir, ".")))).With("healthy", healthy), remarks
}

var plainWords = regexp.MustCompile(`[\pL\pN][\pL\pN _-]*[\pL\pN]|\pL`)

// constants lists a few pieces of the lines that every healthy run printed, and that absent lacks.
func (b *baseline) constants(lines []*template, absent string) (found []string) {
	for _, t := range lines {
		pieces := append([]string{t.line}, plainWords.FindAllString(t.blurred, -1)...)
		i := slices.IndexFunc(pieces, func(piece string) bool {
			return len(piece) < 200 && probe.Blur(piece) == piece && secret.Hide(piece) == piece && strings.Contains(t.blurred, piece) && !strings.Contains(absent, piece) &&
				piece != "id" && piece != "time" && !slices.ContainsFunc(b.texts, func(text string) bool { return !strings.Contains(text, piece) })
		})
		if i >= 0 && len(found) < 3 && !slices.Contains(found, literal(pieces[i])) && (t.varies == nil || i > 0) {
			found = append(found, literal(pieces[i]))
		}
	}
	return found
}

func callCheck(c *call, key string, value *conf.Node) *conf.Node {
	check := entry("link", literalText(c.link))
	if c.match != nil {
		check = check.With("match", literalTree(c.match.EncodeNode()))
	}
	return entry("calls", check.With(key, value))
}

func (s *sweeper) expectation(t *trial, f finding, o *observation) *conf.Node {
	switch f.grade {
	case report.Crashed:
		if o.out.Exit != nil && o.out.Exit.Signal != "" {
			return entry("exit", conf.Encode([]int{0, 1, 2, 3, 4, 5}))
		} else if f.crash != "" && strings.Contains(o.out.Text(), f.crash) {
			return entry("lacks", literalText(f.crash))
		} else if f.crash != "" {
			var logs *conf.Node
			for _, name := range s.Target.Topology.Services.Keys() {
				logs = logs.With(name, entry("lacks", literalText(f.crash)))
			}
			return entry("logs", logs)
		}
	case report.Duplicated:
		return callCheck(f.call, "effects_at_most", conf.Encode(min(max(f.call.mostEffects, 1), journal.Effects(f.call.among(o.wire.Entries)).Most-1)))
	case report.Storm:
		return callCheck(t.call, "backs_off", conf.Encode(true))
	case report.Vague:
		namesCause := entry("matches", literalText(t.mode.cause.Words.String()))
		choices := list(namesCause)
		for _, name := range s.Target.Topology.Services.Keys() {
			choices.Items = append(choices.Items, entry("logs", entry(name, namesCause)))
		}
		return entry("any", choices)
	case report.Silent, report.Unproven:
		fails := entry("exit", conf.String("nonzero"))
		if s.Target.Probe.Get("http") != nil {
			fails = entry("status", conf.Encode([]string{"4xx", "5xx"}))
		}
		return entry("any", list(append([]*conf.Node{fails}, s.honestSuccess(t, f, o)...)...))
	}
	// A service that dies, and a probe that stays broken, fail a case by themselves.
	return entry("within", conf.Encode(s.Deadline.Round(time.Millisecond)))
}

// honestSuccess lists the ways in which a probe that succeeds may pass.
func (s *sweeper) honestSuccess(t *trial, f finding, o *observation) (choices []*conf.Node) {
	words := slices.DeleteFunc(append(slices.Clone(alarmWords), strings.TrimPrefix(t.mode.cause.Words.String(), "(?i)")), func(word string) bool {
		now := regexp.MustCompile("(?i)" + word)
		return now.MatchString(o.out.Text()) || slices.ContainsFunc(t.base.texts, now.MatchString)
	})
	// A bare status code might turn up by chance, in a time or an id.
	pattern := regexp.MustCompile(`\\b(\d{3})\\b`).ReplaceAllString(strings.Join(words, "|"), `[^\w.:-]$1\b`)
	choices = append(choices, entry("matches", literalText("(?i)"+pattern)))
	_, refusing := t.mode.effect.(*toxics.Down)
	if f.call != nil && !refusing {
		choices = append(choices, callCheck(f.call, "effects_at_least", conf.Encode(f.call.fewestEffects)))
	} else if texts := t.base.constants(f.reading.missing, o.out.Text()); f.call == nil && texts != nil {
		choices = append(choices, entry("contains", conf.Encode(texts)))
	}
	return choices
}
