package replay

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// findings collects what does not hold.
type findings []report.Problem

func (f *findings) add(at conf.Pos, wanted, got string) {
	*f = append(*f, report.Problem{Wanted: wanted, Got: got, File: at.File, Line: at.Line})
}

// invalid is a problem that leaves no judgement possible.
func invalid(at conf.Pos, format string, args ...any) report.Problem {
	return report.Problem{Got: fmt.Sprintf(format, args...), Invalid: true, File: at.File, Line: at.Line}
}

// JudgeOutput applies the checks on what the user got.
func (c *Checks) JudgeOutput(o *Output) []report.Problem {
	var f findings
	switch {
	case c.Error != "" && !strings.Contains(o.Error, string(c.Error)):
		f.add(c.at("error"), fmt.Sprintf("an error with %q", c.Error), "got "+o.Outcome())
	case c.Error == "" && o.Error != "" && (o.TimedOut || c.needsOutput()):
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
	c.judgeText(&f, c.at, "the output", o.Text(), o.Cut)
	c.judgeJSON(&f, o)
	if c.SHA256 != "" {
		if got := o.digest(); got == nil {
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
	for _, unwanted := range t.Lacks {
		wanted := fmt.Sprintf("%s to lack %q", subject, unwanted)
		if i := strings.Index(text, string(unwanted)); i >= 0 {
			line, _, _ := strings.Cut(text[strings.LastIndexByte(text[:i], '\n')+1:], "\n")
			f.add(at("lacks"), wanted, "it says: "+line)
		} else if cut != "" {
			f.add(at("lacks"), wanted, "that cannot be shown, since "+cut)
		}
	}
	for _, pattern := range t.Matches {
		// A final newline is no reason for ^ok$ to fail.
		if !pattern.MatchString(text) && !pattern.MatchString(strings.TrimRight(text, "\r\n")) {
			f.add(at("matches"), fmt.Sprintf("%s to match /%s/", subject, pattern), absent)
		} else if cut != "" {
			f.add(at("matches"), fmt.Sprintf("%s to match /%s/", subject, pattern), "that cannot be shown, since "+cut)
		}
	}
}

func (c *Checks) judgeJSON(f *findings, o *Output) {
	if c.JSON == nil && c.Shape.Node == nil {
		return
	}
	doc, err := o.document()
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
		switch got := want.Path.Found(doc); {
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

// Wire is what the links saw during a case.
type Wire struct {
	journal.Page
	Unparsed []string // links that carried bytes in which no requests could be seen
	Refusing []string // links that were down
}

// Blind says why the record of a link's requests is incomplete, if it is.
func (w *Wire) Blind(link string) string {
	switch {
	case slices.Contains(w.Dropped, link):
		return fmt.Sprintf("the journal overflowed and dropped entries of link %s", link)
	case slices.Contains(w.Refusing, link):
		return fmt.Sprintf("link %s was down, and calls that the kernel refuses are not seen; reset shows them", link)
	case slices.Contains(w.Unparsed, link):
		return fmt.Sprintf("link %s carried bytes that it could not read as requests", link)
	}
	return ""
}

// Calls returns the requests on a link that m selects.
func Calls(entries []journal.Entry, link string, m *toxics.Match) []journal.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e journal.Entry) bool {
		return e.Link != link || !e.IsRequest() || !m.Matches(&toxics.Call{Method: e.Method, Target: e.Target, Header: func() http.Header { return e.Header }})
	})
}

func (c *Checks) judgeLogs(logs map[string]service.Excerpt) []report.Problem {
	var f findings
	for _, name := range slices.Sorted(maps.Keys(c.Logs)) {
		cut := ""
		if logs[name].Cut {
			cut = "its beginning is no longer kept"
		}
		c.Logs[name].judgeText(&f, func(string) conf.Pos { return c.at("logs") }, "the log of "+name, logs[name].String(), cut)
	}
	return f
}

func (c *Checks) judgeCalls(wire *Wire) []report.Problem {
	var f findings
	for _, check := range c.Calls {
		if why := wire.Blind(check.Link); why != "" {
			f = append(f, invalid(check.Pos, "calls cannot be counted: %s", why))
			continue
		}
		check.judge(&f, wire.Entries)
	}
	return f
}

func (c CallCheck) judge(f *findings, entries []journal.Entry) {
	calls, noun, where := Calls(entries, c.Link, c.Match), "call", " on "+c.Link
	if c.connections {
		calls, noun = slices.DeleteFunc(slices.Clone(entries), func(e journal.Entry) bool { return e.Link != c.Link }), "connection"
	}
	if c.Match != nil {
		where = fmt.Sprintf(" like %s%s", c.Match, where)
	}
	saw := fmt.Sprint("the wire saw ", len(calls))
	if c.Count != nil && len(calls) != *c.Count {
		f.add(c.Pos, report.Count(*c.Count, noun)+where, saw)
	}
	if c.AtLeast != nil && len(calls) < *c.AtLeast {
		f.add(c.Pos, "at least "+report.Count(*c.AtLeast, noun)+where, saw)
	}
	if c.AtMost != nil && len(calls) > *c.AtMost {
		f.add(c.Pos, "at most "+report.Count(*c.AtMost, noun)+where, saw)
	}
	if effects := journal.Effects(calls); c.EffectsAtLeast != nil && effects < *c.EffectsAtLeast {
		f.add(c.Pos, "at least "+report.Count(*c.EffectsAtLeast, noun)+where+" to take effect", fmt.Sprint(effects, " did"))
	} else if c.EffectsAtMost != nil && effects > *c.EffectsAtMost {
		f.add(c.Pos, "at most "+report.Count(*c.EffectsAtMost, noun)+where+" to take effect", fmt.Sprint(effects, " did, with no idempotency key in common"))
	}
	if c.BacksOff && len(calls) == 0 {
		f.add(c.Pos, noun+"s"+where+" that back off", saw)
	} else if storm := journal.Storm(calls, 1); c.BacksOff && storm != "" {
		f.add(c.Pos, noun+"s"+where+" that back off", storm)
	}
	if c.MinGap == nil {
		return
	}
	wanted := fmt.Sprintf("%ss%s at least %s apart", noun, where, conf.FormatDuration(*c.MinGap))
	if len(calls) < 2 {
		f.add(c.Pos, wanted, saw+", which leaves no gap to measure")
	}
	for i := 1; i < len(calls); i++ {
		if gap := calls[i].Start.Sub(calls[i-1].Start); gap < *c.MinGap {
			f.add(c.Pos, wanted, fmt.Sprintf("number %d came %s after the one before", i+1, gap.Round(100*time.Microsecond)))
			return
		}
	}
}
