package sweep

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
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

// replayOf is the text of a finding's replay, for a file in dir. recording is the name of a HAR file there.
func (s *sweeper) replayOf(a *attempt, dir, recording string) ([]byte, error) {
	t := a.trial
	headline, _, _ := strings.Cut(report.Printable(a.result.Evidence()), "\n")
	file := entry("guards", conf.String(fmt.Sprintf("%s with %s was %s: %s", t.call, t.name(), a.result.Grade(), headline)))
	comment := []string{findingLine(t)}
	if s.Target.command == nil {
		file = file.With("based_on", conf.String(relative(dir, s.Target.Pos.File)))
	} else {
		var remarks []string
		file, remarks = s.withCommand(file, dir, recording)
		comment = append(comment, remarks...)
	}
	if s.Target.variant != "" {
		file = file.With("variant", conf.String(s.Target.variant))
	}
	steps := list(
		entry("inject", literalTree(conf.Encode(t.faults()))),
		entry("probe", conf.Encode(true)).With("timeout", conf.Encode(s.Deadline)).With("expect", a.expect))
	if a.expectAfter > 0 {
		steps.Items[1] = entry("probe", conf.Encode(true)).With("timeout", conf.Encode(s.Deadline))
		steps.Items = append(steps.Items, entry("wait", conf.Encode(a.expectAfter)).With("expect", a.expect))
	}
	if s.Before != "" {
		before := s.beforeStep(dir)
		steps = list(slices.Concat([]*conf.Node{before}, steps.Items, []*conf.Node{entry("clear", conf.Encode(true)), before})...)
		if s.Target.command != nil {
			file = file.With("setup", list(before))
		}
	}
	return file.With("cases", entry(slug(t.name()), entry("steps", steps))).YAML(comment...)
}

// beforeStep does in a replay what --before does in the sweep.
func (s *sweeper) beforeStep(dir string) *conf.Node {
	run, _ := secretsAsVariables(literalTree(conf.Encode(inShell(s.Before))), s.Target.Topology.Env)
	step := entry("run", run).With("dir", literalText(relative(dir, "."))).With("inherit", conf.String("*"))
	if env := s.Target.Probe.Get("env"); env != nil {
		return step.With("env", env)
	}
	return step
}

func relative(dir, path string) string {
	absolute, _ := filepath.Abs(path)
	if rel, err := filepath.Rel(dir, absolute); err == nil {
		return filepath.ToSlash(rel)
	}
	return absolute
}

// withCommand adds the links, the probe and healthy. The remarks say which variables the user has to set.
func (s *sweeper) withCommand(file *conf.Node, dir, recording string) (_ *conf.Node, remarks []string) {
	links := &conf.Node{Kind: conf.Map}
	if s.Target.Topology.Captures() {
		file = file.With("capture", conf.Encode(true))
	}
	for _, to := range s.recorded() {
		links = links.With(strings.ReplaceAll(slug(to), "-", "_"), entry("capture", conf.String(to)).With("stub", literalText(recording)))
	}
	for _, p := range s.Target.command.Get("links").Pairs {
		name, upstream := p.Key.Text, p.Value
		if typed := strings.ReplaceAll(upstream.Text, "$$", "$"); secret.Hide(typed) != typed {
			upstream, remarks = conf.String("${env."+name+"}"), append(remarks, "# Set "+name+" to its upstream, which holds a credential.")
		}
		if s.links.protocol(name).Takes(toxics.HTTP) {
			upstream = entry("upstream", upstream).With("rewrite", entry("urls", conf.Encode(true)))
		}
		links = links.With(name, upstream)
	}
	action := s.Target.command.Get("probe")
	run, unnamed := secretsAsVariables(action.Get("run"), s.Target.Topology.Env)
	if unnamed != nil {
		remarks = append(remarks, "# The command had credentials in it. Set "+strings.Join(unnamed, ", ")+" to them.")
	}
	healthy := s.Target.command.Get("healthy")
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
