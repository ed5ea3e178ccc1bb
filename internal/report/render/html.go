package render

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
	"sync"

	"github.com/faultproxy/faultproxy/internal/report"
)

//go:embed report.html
var pageSource string

var page = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"tally": Tally, "grid": gridOf, "meanings": meaningsOf, "findings": findingsOf, "lookalikes": lookalikes, "findingsTally": findingsTally,
		"outcomes": outcomesOf, "graph": graphOf,
		"times": drillTimes, "watchTimes": watchTimes, "table": drillTable, "seconds": report.Seconds, "timeline": timeline, "plot": plotOf, "receipt": report.ReceiptText,
	}).Parse(pageSource))
})

// numbered is a case with the number of its anchor in the page.
type numbered struct {
	*report.Case
	N int
}

type matrixRow struct {
	Name  string
	Cells []numbered
}

// WriteHTML writes one page that needs no script and no other file.
func WriteHTML(r *report.Report, w io.Writer) error {
	view := struct {
		*report.Report
		Rows    []*matrixRow
		Details []numbered
	}{Report: r}
	rows := map[string]*matrixRow{}
	for i := range r.Cases {
		c := numbered{&r.Cases[i], i}
		if rows[c.Group()] == nil {
			rows[c.Group()] = &matrixRow{Name: c.Group()}
			view.Rows = append(view.Rows, rows[c.Group()])
		}
		rows[c.Group()].Cells, view.Details = append(rows[c.Group()].Cells, c), append(view.Details, c)
	}
	slices.SortStableFunc(view.Details, func(a, b numbered) int { return b.Verdict.ExitCode() - a.Verdict.ExitCode() })
	return page().Execute(w, view)
}
