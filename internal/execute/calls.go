package execute

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/toxics"
	"github.com/faultproxy/faultproxy/internal/wait"
)

// mostRows is how many sorts of call are listed.
const mostRows = 40

// calls follows the journal, which keeps only its newest entries, for as long as the command runs.
type calls struct {
	journal *journal.Journal
	unread  journal.Query
	file    *os.File // nil unless the entries are to be written
	lines   *bufio.Writer
	err     error

	rows         []*row
	byKey        map[string]*row
	total, other int
	lost         bool
	faulted      map[connection]bool // that carried a request under a fault, and so are no calls of their own
	commandEnded atomic.Pointer[time.Time]

	cancel    context.CancelFunc
	following sync.WaitGroup
}

type connection struct {
	link string
	id   uint64
}

type row struct {
	text   string
	faults []string
	count  int
}

func watchCalls(j *journal.Journal, path string) (_ *calls, err error) {
	c := &calls{journal: j, byKey: map[string]*row{}, faulted: map[connection]bool{}}
	if path != "" {
		if c.file, err = os.Create(path); err != nil {
			return nil, err
		}
		c.lines = bufio.NewWriter(c.file)
	}
	var ctx context.Context
	ctx, c.cancel = context.WithCancel(context.Background())
	c.following.Go(func() {
		for wait.Sleep(ctx, 100*time.Millisecond) {
			c.catchUp(false)
		}
	})
	return c, nil
}

// catchUp takes in the entries that will not change again; or, at the last, all.
func (c *calls) catchUp(last bool) {
	page := c.journal.Read(c.unread)
	c.unread, c.lost = journal.Query{After: page.Mark}, c.lost || len(page.Dropped) > 0
	c.noteFaulted(page.Entries)
	for _, e := range page.Entries {
		if !last && (e.End == "" || !e.Settled()) {
			c.unread.Again = append(c.unread.Again, e.Seq)
			continue
		}
		c.count(e)
		if c.file != nil {
			e.Notice()
			c.err = cmp.Or(c.err, json.NewEncoder(c.lines).Encode(e.Shown()))
		}
	}
	if c.file != nil {
		c.err = cmp.Or(c.err, c.lines.Flush())
	}
}

func (c *calls) noteFaulted(entries []journal.Entry) {
	const mostRemembered = 100_000
	if len(c.faulted) > mostRemembered {
		clear(c.faulted)
	}
	for _, e := range entries {
		if e.IsRequest() && e.Faults != nil {
			c.faulted[connection{e.Link, e.Conn}] = true
		}
	}
}

func (c *calls) count(e journal.Entry) {
	if strings.HasPrefix(e.Target, "/") {
		e.Target, _ = toxics.SplitTarget(e.Target)
	}
	outcome := e.Outcome()
	if ended := c.commandEnded.Load(); ended != nil && e.End == journal.Cut && e.Start.Add(e.Duration()).After(*ended) {
		outcome = "still open when the command ended"
	}
	if !e.IsRequest() && e.Note != "" {
		outcome = e.Note
	}
	text := strings.Join([]string{e.From, e.Link, e.Call(), outcome}, "\x00")
	key := fmt.Sprint(text, e.Faults)
	if c.byKey[key] == nil && len(c.rows) < mostRows {
		e.Notice()
		c.byKey[key] = &row{text: text, faults: e.Faults}
		c.rows = append(c.rows, c.byKey[key])
	}
	if e.IsRequest() || !c.faulted[connection{e.Link, e.Conn}] {
		c.total++
	}
	if c.byKey[key] != nil {
		c.byKey[key].count++
	} else {
		c.other++
	}
}

func (c *calls) stop() error {
	c.cancel()
	c.following.Wait()
	c.catchUp(true)
	if c.file == nil {
		return nil
	}
	if c.lost {
		c.err = cmp.Or(c.err, errors.New("calls came faster than they could be written, so it lacks some"))
	}
	if err := cmp.Or(c.err, c.file.Close()); err != nil {
		return fmt.Errorf("--journal: %w", err)
	}
	return nil
}

// list leaves out the kinds of fault that calls were under, and that did nothing.
func (c *calls) list(unfired []string) string {
	if c.total == 0 {
		return "faultproxy: it made no call\n"
	}
	var out strings.Builder
	fmt.Fprintf(&out, "faultproxy: it made %s%s\n", map[bool]string{true: "over "}[c.lost], report.Count(c.total, "call"))
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, r := range c.rows {
		cells := report.Each(strings.Split(r.text, "\x00"), func(cell string) string {
			return report.Shorten(strings.Join(strings.Fields(report.Printable(cell)), " "), 120)
		})
		if faults := journal.FaultsWithout(r.faults, unfired); faults != nil {
			cells[len(cells)-1] += " [" + strings.Join(faults, ", ") + "]"
		}
		if r.count > 1 {
			cells[len(cells)-1] += fmt.Sprintf(" (%d times)", r.count)
		}
		fmt.Fprintln(table, "  "+strings.Join(cells, "\t"))
	}
	_ = table.Flush()
	if c.other > 0 {
		fmt.Fprintf(&out, "  and %d more; --journal FILE writes them all\n", c.other)
	}
	return out.String()
}
