package checks

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/probe"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/service"
)

// findings collects what does not hold.
type findings []report.Problem

func (f *findings) add(at conf.Pos, wanted, got string) {
	*f = append(*f, report.FailedAt(at, wanted, got))
}

// JudgeOutput applies the checks on what the user got.
func (c *Checks) JudgeOutput(o *probe.Output) []report.Problem {
	var f findings

	switch {
	case c.Error != "" && !strings.Contains(o.Error, string(c.Error)):
		f.add(c.at("error"), fmt.Sprintf("an error with %q", c.Error), "got "+o.Outcome())
	case !c.errorExpected && !c.expectsError() && o.Error != "" && (o.TimedOut || c.needsOutput()):
		wanted := "a whole answer"
		if c.Within != nil {
			wanted += " within " + conf.FormatDuration(*c.Within)
		}
		f.add(c.at("within"), wanted, o.Error)
		return f // every other check would only say the same again
	}
	if c.Status != nil && (o.Status == 0 || !anyCovers(c.Status, o.Status)) {
		f.add(c.at("status"), "status "+either(c.Status), "got "+o.Outcome())
	}
	if c.Exit != nil && (o.Exit == nil || !anyCovers(c.Exit, o.Exit.Code)) {
		f.add(c.at("exit"), "exit "+either(c.Exit), "got "+o.Outcome())
	}
	for _, name := range slices.Sorted(maps.Keys(c.Headers)) {
		wanted := fmt.Sprintf("header %s: %s", name, secret.Header(name, c.Headers[name]))
		if got := o.Header.Values(name); len(got) == 0 {
			f.add(c.at("headers"), wanted, "the reply has no such header")
		} else if !slices.Contains(got, c.Headers[name]) {
			f.add(c.at("headers"), wanted, "it is "+secret.Header(name, strings.Join(got, ", ")))
		}
	}
	if c.Within != nil && o.Elapsed > *c.Within {
		f.add(c.at("within"), "an answer within "+conf.FormatDuration(*c.Within), "it took "+report.Seconds(o.Elapsed.Seconds()))
	}
	onText := c.TextChecks
	if c.Warns != nil && c.Warns.Stderr && HasRemark(o.Stderr) {
		onText.Warns = nil
	}
	onText.judgeText(&f, c.at, "the output", o.Text(), o.Cut)
	c.judgeJSON(&f, o)
	c.judgeNumbers(&f, o)
	c.judgeMetrics(&f, o)
	if c.SHA256 != "" {
		if got := o.Digest(); got == nil {
			f.add(c.at("sha256"), "sha256 "+string(c.SHA256), "the output is incomplete: "+o.Cut)
		} else if got.Text != string(c.SHA256) {
			f.add(c.at("sha256"), "sha256 "+string(c.SHA256), "it is "+got.Text)
		}
	}
	return f
}

func anyCovers(codes []Code, code int) bool {
	return slices.ContainsFunc(codes, func(c Code) bool { return c.covers(code) })
}

func either(codes []Code) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(codes), "[]"), " ", " or ")
}

// judgeText takes cut as the reason why text is incomplete, if it is.
func (t TextChecks) judgeText(f *findings, at func(key string) conf.Pos, subject, text, cut string) {
	absent := "it does not"
	if text == "" {
		absent = "it is empty"
	}
	for _, want := range t.Contains {
		if !strings.Contains(text, string(want)) {
			f.add(at("contains"), fmt.Sprintf("%s to contain %q", subject, want), absent)
		}
	}
	if t.Warns != nil && !t.Warns.holdsOf(text) {
		f.add(at("warns"), t.Warns.wanted(subject), absent)
	}
	for _, unwanted := range t.Lacks {
		wanted, text := fmt.Sprintf("%s to lack %q", subject, unwanted), text
		if !strings.Contains(text, string(unwanted)) {
			text = asRead(text)
		}
		if i := strings.Index(text, string(unwanted)); i >= 0 {
			line, _, _ := strings.Cut(text[strings.LastIndexByte(text[:i], '\n')+1:], "\n")
			f.add(at("lacks"), wanted, "it says: "+line)
		} else if cut != "" {
			f.add(at("lacks"), wanted, "that cannot be shown, since "+cut)
		}
	}
	for _, pattern := range t.Matches {
		wanted := fmt.Sprintf("%s to match /%s/", subject, report.Shorten(pattern.String(), 200))
		// A final newline is no reason for ^ok$ to fail.
		if !pattern.MatchString(text) && !pattern.MatchString(strings.TrimRight(text, "\r\n")) {
			f.add(at("matches"), wanted, absent)
		} else if cut != "" {
			f.add(at("matches"), wanted, "that cannot be shown, since "+cut)
		}
	}
}

func (c *Checks) judgeJSON(f *findings, o *probe.Output) {
	if c.JSON == nil && c.Shape.Node == nil {
		return
	}
	doc, err := o.Document()
	if err != nil {
		key := "json"
		if c.JSON == nil {
			key = "shape"
		}
		f.add(c.at(key), "JSON", err.Error())
		return
	}
	if c.Shape.Node != nil {
		var departures findings
		judgeShape(&departures, c.Shape.Node, doc, "$")
		*f = append(*f, departures[:min(len(departures), mostDepartures)]...)
	}
	for _, want := range c.JSON {
		wanted := fmt.Sprintf("%s to be %s", want.Path, want.Value.JSON())
		switch got := want.Found(doc); {
		case got == nil:
			f.add(want.Pos, wanted, "the output has no such value")
		case want.Holds(got):
		case got.JSONType() != want.Value.JSONType():
			f.add(want.Pos, wanted+" ("+want.Value.JSONType()+")", "it is "+got.JSON()+" ("+got.JSONType()+")")
		default:
			f.add(want.Pos, wanted, "it is "+got.JSON())
		}
	}
}

// judgeLogs looks for what must be there in recent, if that has the service, and for what must not in all of logs.
func (c *Checks) judgeLogs(logs, recent map[string]service.Excerpt) []report.Problem {
	var f findings
	for _, name := range slices.Sorted(maps.Keys(c.Logs)) {
		cut := ""
		if logs[name].Cut {
			cut = "its beginning is no longer kept"
		}
		if logs[name].Silent && c.Logs[name].Lacks != nil {
			f = append(f, report.InvalidAt(c.at("logs"), "%s has printed nothing since it started, so its log may be going elsewhere and lacks proves nothing; "+
				"have it log to standard output or error, if only a line at the start", name))
		}
		wanted, at := c.Logs[name], func(string) conf.Pos { return c.at("logs") }
		if latest, found := recent[name]; found {
			TextChecks{Contains: wanted.Contains, Matches: wanted.Matches, Warns: wanted.Warns}.judgeText(&f, at, "the log of "+name, latest.String(), cut)
			wanted = TextChecks{Lacks: wanted.Lacks}
		}
		wanted.judgeText(&f, at, "the log of "+name, logs[name].String(), cut)
	}
	return f
}

var jsonEscapes = regexp.MustCompile(`(\\u[0-9a-fA-F]{4}|\\["\\/])+`)

// asRead is text as a person would be shown it: without colours, and with JSON's escapes undone.
func asRead(text string) string {
	return jsonEscapes.ReplaceAllStringFunc(service.Plain(text), func(escaped string) (plain string) {
		_ = json.Unmarshal([]byte(`"`+escaped+`"`), &plain) // the pattern takes only what is valid
		return plain
	})
}
