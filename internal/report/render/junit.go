package render

import (
	"encoding/xml"
	"fmt"
	"io"

	"github.com/faultproxy/faultproxy/internal/report"
)

type junitCounts struct {
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Errors   int     `xml:"errors,attr"`
	Time     seconds `xml:"time,attr"`
}

// seconds is written without an exponent, which JUnit's readers do not take.
type seconds float64

func (s seconds) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%.3f", float64(s)), nil }

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr,omitempty"`
	Line    int           `xml:"line,attr,omitempty"`
	Time    seconds       `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes a suite for each replay. What is invalid is an error, and what failed a failure.
func WriteJUnit(r *report.Report, w io.Writer) error {
	var root struct {
		XMLName xml.Name `xml:"testsuites"`
		junitCounts
		Suites []*junitSuite `xml:"testsuite"`
	}
	suites := map[string]*junitSuite{}
	for _, c := range everyResult(r) {
		suite := suites[c.Group]
		if suite == nil {
			suite = &junitSuite{Name: c.Group}
			suites[c.Group], root.Suites = suite, append(root.Suites, suite)
		}
		entry := junitCase{Name: c.Label, Class: c.Group, File: c.File, Line: c.Line, Time: seconds(c.Seconds)}
		for _, counts := range []*junitCounts{&root.junitCounts, &suite.junitCounts} {
			counts.Tests++
			counts.Time += entry.Time
			switch c.Verdict {
			case report.Pass:
			case report.Fail:
				counts.Failures++
				entry.Failure = &junitProblem{c.Headline, c.Explanation}
			default:
				counts.Errors++
				entry.Error = &junitProblem{c.Headline, c.Explanation}
			}
		}
		suite.Cases = append(suite.Cases, entry)
	}
	text, err := xml.MarshalIndent(root, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}
