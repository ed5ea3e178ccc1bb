package sweep

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/checks"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

func callCheck(c *call, key string, value *conf.Node) *conf.Node {
	check := entry("link", literalText(c.link))
	if c.match != nil {
		check = check.With("match", literalTree(c.match.EncodeNode()))
	}
	return entry("calls", check.With(key, value))
}

// waitForWork is how long a replay has to wait after its probe before it can judge, or 0.
func (j *judge) waitForWork(t *trial, f ruling) time.Duration {
	aboutCalls := f.grade == report.Duplicated || f.grade == report.Storm
	if !j.work.outlastsProbe || !aboutCalls && !isAboutWork(t, f) {
		return 0
	}
	return (j.lasted + time.Second).Round(time.Second)
}

func isAboutWork(t *trial, f ruling) bool {
	return t.call.late && !f.reading.failed && (f.grade == report.Hung || f.call != nil && f.grade != report.Duplicated)
}

// inAnyLog is the checks of which one holds if one of those on text holds of any service's log.
func (s *sweeper) inAnyLog(onText ...*conf.Node) (choices []*conf.Node) {
	for _, name := range s.Target.Topology.Services.Keys() {
		for _, check := range onText {
			choices = append(choices, entry("logs", entry(name, check)))
		}
	}
	return choices
}

func matches(pattern string) *conf.Node { return entry("matches", literalText(pattern)) }

func (s *sweeper) expectation(t *trial, f ruling, o *observation) *conf.Node {
	if isAboutWork(t, f) {
		choices := s.inAnyLog(matches(t.mode.cause.Words.String()))
		if f.grade != report.Vague {
			choices = s.inAnyLog(newWarning(t, append(report.Each(t.base.runs, func(run *observation) string { return run.logs }), o.logs), false)...)
		}
		if f.call != nil && t.ownFault().Kind.Level != toxics.Listener {
			choices = append(choices, callCheck(f.call, "effects_at_least", conf.Encode(f.call.fewestEffects)))
		}
		return entry("any", list(choices...))
	}
	switch f.grade {
	case report.Fragile:
		if usual := s.healthy.healthy; usual.Exit != nil {
			return entry("exit", conf.Encode(usual.Exit.Code))
		}
		return entry("status", conf.Encode(s.healthy.healthy.Status))
	case report.Crashed:
		if o.out.Exit != nil && o.out.Exit.Signal != "" {
			return entry("exit", conf.Encode([]int{0, 1, 2, 3, 4, 5}))
		} else if f.crash != "" && strings.Contains(o.out.Text(), f.crash) {
			return s.endsWithoutCrash(t, f, o)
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
		cause := matches(t.mode.cause.Words.String())
		return entry("any", list(append([]*conf.Node{cause}, s.inAnyLog(cause)...)...))
	case report.Silent, report.Degraded, report.Unproven, report.Warned:
		return entry("any", list(append([]*conf.Node{s.probeFails()}, s.honestSuccess(t, f, o)...)...))
	}
	return s.endsInTime()
}

func (s *sweeper) probeFails() *conf.Node {
	fails := entry("exit", conf.String("nonzero"))
	if usual := s.healthy.runs[0].out; usual.Exit != nil && usual.Exit.Code != 0 {
		fails = entry("exit", conf.Encode(slices.DeleteFunc([]int{1, 2, 3, 4, 5, 126, 127, 128, 255}, func(code int) bool { return code == usual.Exit.Code })))
	}
	if s.Target.Probe.Get("http") != nil {
		fails = entry("status", conf.Encode([]string{"4xx", "5xx"}))
	}
	return fails
}

// endsWithoutCrash accepts a crash that gives the cause, as a sweep does, and no wrong result in the place of the crash.
func (s *sweeper) endsWithoutCrash(t *trial, f ruling, o *observation) *conf.Node {
	sound := entry("lacks", literalText(f.crash))
	if right := t.base.constants(t.base.stdout.required, ""); right != nil {
		honest := append(newWarning(t, t.base.texts, false), entry("contains", conf.Encode(right)))
		sound = sound.With("any", list(append([]*conf.Node{s.probeFails()}, honest...)...))
	}
	words := t.mode.cause.Words
	if t.mode.spoilsData() {
		words = blamesReply
	}
	if cause := causeCheck(words, o.out.Text()); cause != nil {
		return entry("any", list(sound, s.probeFails().With("matches", cause.Get("matches"))))
	}
	return sound
}

// endsInTime also does for a service that dies and a probe that stays broken, which fail a case by themselves.
func (s *sweeper) endsInTime() *conf.Node {
	return entry("within", conf.Encode(s.Deadline.Round(time.Millisecond)))
}

// newWarning is the checks of which one holds of any warning that some texts do not have already.
func newWarning(t *trial, texts []string, anyOnStderr bool) []*conf.Node {
	known := strings.Join(texts, "\n")
	warns := checks.WarnsBeyond(known)
	warns.Stderr = anyOnStderr
	choices := []*conf.Node{entry("warns", literalTree(conf.Encode(warns)))}
	if cause := causeCheck(t.mode.cause.Words, known); cause != nil {
		choices = append(choices, cause)
	}
	return choices
}

// causeCheck holds of a text that has some words for a cause. It is nil if it would hold of the known one.
func causeCheck(words *regexp.Regexp, known string) *conf.Node {
	if words.MatchString(known) {
		return nil
	}
	// A bare status code might turn up by chance, in a time or an id.
	return matches(regexp.MustCompile(`\\b(\d{3})\\b`).ReplaceAllString(words.String(), `[^\w.:-]$1\b`))
}

// honestSuccess lists the ways in which a probe that succeeds may pass.
func (s *sweeper) honestSuccess(t *trial, f ruling, o *observation) (choices []*conf.Node) {
	if f.grade != report.Warned {
		remarks := slices.ContainsFunc(append(slices.Clip(t.base.runs), o), func(run *observation) bool { return checks.HasRemark(run.out.Stderr) })
		choices = newWarning(t, append(slices.Clip(t.base.texts), o.out.Text()), o.out.Exit != nil && len(t.base.stdout.required) > 0 && !remarks)
	}
	_, refusing := t.mode.effect.(*toxics.Down)
	if f.call != nil && !refusing {
		choices = append(choices, callCheck(f.call, "effects_at_least", conf.Encode(f.call.fewestEffects)))
	} else if texts := t.base.constants(f.reading.missing, o.out.Text()); f.call == nil && texts != nil {
		choices = append(choices, entry("contains", conf.Encode(texts)))
	}
	return choices
}
