package report

import (
	_ "embed"
	"html/template"
	"io"
	"slices"
	"sync"
)

//go:embed report.html
var pageSource string

var page = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{"seconds": Seconds, "timeline": timeline, "plot": plotOf, "receipt": ReceiptText}).Parse(pageSource))
})

// numbered is a case with the number of its anchor in the page.
type numbered struct {
	*Case
	N int
}

type matrixRow struct {
	Name  string
	Cells []numbered
}

// WriteHTML writes one page that needs no script and no other file.
func (r *Report) WriteHTML(w io.Writer) error {
	view := struct {
		*Report
		Rows    []*matrixRow
		Details []numbered
	}{Report: r}
	rows := map[string]*matrixRow{}
	for i := range r.Cases {
		c := numbered{&r.Cases[i], i}
		if rows[c.Replay] == nil {
			rows[c.Replay] = &matrixRow{Name: c.Replay}
			view.Rows = append(view.Rows, rows[c.Replay])
		}
		rows[c.Replay].Cells, view.Details = append(rows[c.Replay].Cells, c), append(view.Details, c)
	}
	slices.SortStableFunc(view.Details, func(a, b numbered) int { return b.Outcome().ExitCode() - a.Outcome().ExitCode() })
	return page().Execute(w, view)
}
