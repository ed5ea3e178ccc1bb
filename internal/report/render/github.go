package render

import (
	"crypto/rand"
	"fmt"
	"html"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/report"
)

// GitHub writes annotations and a job summary on GitHub Actions, and nothing elsewhere.
type GitHub struct {
	out   io.Writer
	token string
}

// StartGitHub turns workflow commands off until Finish, so that what programs print cannot be one.
func StartGitHub(out io.Writer) GitHub {
	if os.Getenv("GITHUB_ACTIONS") != "true" {
		return GitHub{}
	}
	g := GitHub{out, rand.Text()}
	fmt.Fprintf(out, "::stop-commands::%s\n", g.token)
	return g
}

var (
	escapeData     = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	escapeProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// mostAnnotations is how many errors GitHub shows for one step.
const mostAnnotations = 10

// Finish annotates the worst of what did not pass, and appends all of it to the job's summary.
func (g GitHub) Finish(r *report.Report) error {
	if g.out == nil {
		return nil
	}
	fmt.Fprintf(g.out, "::%s::\n", g.token)
	const mostSummary = 900 << 10 // GitHub drops a summary over 1 MiB
	var summary strings.Builder
	fmt.Fprintf(&summary, "### faultproxy: %s\n\n%s\n\n", r.Verdict, Tally(r))
	omitted := 0
	results := slices.DeleteFunc(everyResult(r), func(c result) bool { return c.Verdict == report.Pass })
	slices.SortStableFunc(results, func(a, b result) int { return b.Verdict.ExitCode() - a.Verdict.ExitCode() }) // findings come worst first already
	if len(results) > mostAnnotations {
		fmt.Fprintf(&summary, "The worst %d of these %d are annotated.\n\n", mostAnnotations, len(results))
	}
	for i, c := range results {
		place := ""
		if c.ProblemFile != "" {
			place = fmt.Sprintf("file=%s,line=%d,", escapeProperty.Replace(inWorkspace(c.ProblemFile)), c.ProblemLine)
		}
		title := report.Printable(fmt.Sprintf("%s: %s", c.Name, c.Judgement))
		if i < mostAnnotations {
			fmt.Fprintf(g.out, "::error %stitle=%s::%s\n", place, escapeProperty.Replace(title), escapeData.Replace(c.Explanation))
		}
		// On one line, all of it stays inside the HTML block, where Markdown has no meaning.
		entry := fmt.Sprintf("<details><summary>%s</summary><pre>%s</pre></details>", html.EscapeString(title), html.EscapeString(c.Explanation))
		entry = strings.ReplaceAll(entry, "\n", "&#10;")
		if summary.Len()+len(entry) < mostSummary {
			summary.WriteString(entry + "\n\n")
		} else {
			omitted++
		}
	}
	if omitted > 0 {
		fmt.Fprintf(&summary, "%s did not fit here; see report.html.\n", report.Count(omitted, "more case"))
	}
	path := os.Getenv("GITHUB_STEP_SUMMARY")
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(summary.String())
	return err
}

// inWorkspace makes a path relative to the repository, which is how GitHub finds the file.
func inWorkspace(file string) string {
	absolute, _ := filepath.Abs(file)
	if relative, err := filepath.Rel(os.Getenv("GITHUB_WORKSPACE"), absolute); err == nil && filepath.IsLocal(relative) {
		return filepath.ToSlash(relative)
	}
	return filepath.ToSlash(file)
}
