package control

import (
	"strconv"
	"strings"

	"github.com/faultproxy/faultproxy/internal/journal"
)

// Cursor is a place in a network's journal. Only the network that gave it can tell what it holds.
type Cursor string

// Query selects journal entries.
type Query struct {
	After Cursor
	Again bool   // also those that had not settled on the page that gave the cursor, and maybe others that it had
	Scope string // only requests that carry this scope in their baggage
	Limit int    // only the newest so many; 0 is all
}

// Page is the answer to a Query.
type Page struct {
	journal.Page
	Next Cursor
}

// CursorAt is for a network with one journal. Its cursors are that journal's mark, and then the entries to read again.
func CursorAt(mark uint64) Cursor { return Cursor(strconv.FormatUint(mark, 10)) }

// OfOneJournal translates the query for such a network.
func (q Query) OfOneJournal() journal.Query {
	const mostAgain = 500 // which have to fit in a URL
	own := journal.Query{Scope: q.Scope, Limit: q.Limit}
	mark, unsettled, _ := strings.Cut(string(q.After), " ")
	own.After, _ = strconv.ParseUint(mark, 10, 64) // an empty cursor is the start
	if !q.Again {
		return own
	}
	for text := range strings.FieldsSeq(unsettled) {
		seq, _ := strconv.ParseUint(text, 10, 64)
		own.Again = append(own.Again, seq)
	}
	if len(own.Again) > mostAgain {
		own.After, own.Again = own.Again[0]-1, nil
	}
	return own
}

// PageOf translates the journal's answer.
func PageOf(page journal.Page) Page {
	next := []byte(CursorAt(page.Mark))
	for i := range page.Entries {
		if e := &page.Entries[i]; !e.Settled() {
			next = strconv.AppendUint(append(next, ' '), e.Seq, 10)
		}
	}
	return Page{page, Cursor(next)}
}
