package evidence

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/hosts"
	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/secret"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Wire is what the links saw during a case.
type Wire struct {
	journal.Page
	Unparsed []string // links that carried bytes in which no requests could be seen
	Refusing []string // links that were down
	Holding  []string // links on which a fault holds what a client has sent
	Remarks  []string
}

// Remarks says what a captured link has been unable to do since it stood as before.
func Remarks(before, now control.Link) (remarks []string) {
	if now.Captured == nil {
		return nil
	}
	if now.Captured.Unopened != "" {
		remarks = append(remarks, fmt.Sprintf("The TLS of %s cannot be opened: %s. That connection failed. Later ones are passed on as they are, and take only connection faults, such as latency, reset_peer and down.",
			now.Name, now.Captured.Unopened))
	}
	if now.Captured.Missed > cmp.Or(before.Captured, new(control.Captured)).Missed {
		remarks = append(remarks, now.Captured.LastMiss)
	}
	return remarks
}

// Blind says why the record of a link's requests is incomplete, if it is.
func (w *Wire) Blind(link string) string {
	switch {
	case len(w.Lost) > 0:
		return "the evidence of " + strings.Join(w.Lost, ", ") + " was lost with it"
	case w.Names(w.Dropped, link):
		return fmt.Sprintf("the journal overflowed and dropped entries of link %s", link)
	case slices.Contains(w.Refusing, link):
		return fmt.Sprintf("link %s was down, and calls that the kernel refuses are not seen; reset shows them", link)
	case w.Names(w.Unparsed, link):
		return fmt.Sprintf("link %s carried bytes that it could not read as requests, or a body too large to match", link)
	}
	return ""
}

// Names reports whether a link, or one that a pattern for captured destinations takes in, is among some.
func (w *Wire) Names(links []string, link string) bool {
	return slices.ContainsFunc(links, func(name string) bool {
		return name == link || hosts.Covers(link, name) && name != hosts.Host(name) ||
			slices.ContainsFunc(w.Entries, func(e journal.Entry) bool { return e.Link == name && e.IsOn(link) })
	})
}

// LeadsRound explains a link whose replies gave away the upstream's address.
func LeadsRound(link string) string {
	return fmt.Sprintf("a reply on link %s names the upstream's own address, and a client that follows it leaves the link, unseen and unharmed. "+
		"On an HTTP link, rewrite: {urls: true} keeps it there, and {urls: false} says that no client follows it", link)
}

// Calls returns the requests on a link that m selects.
func Calls(entries []journal.Entry, link string, m *toxics.Match) (calls []journal.Entry) {
	for i := range entries {
		if e := &entries[i]; e.IsOn(link) && e.IsRequest() && m.Matches(toxics.CallOf(e)) {
			calls = append(calls, *e)
		}
	}
	return calls
}

// CheckJournalMatch refuses a match on what the journal does not keep, which would never find anything.
func CheckJournalMatch(m *toxics.Match) error {
	if m == nil {
		return nil
	}
	if m.JSON != nil {
		return errors.New("the journal keeps no bodies, so only a replay's check on calls can match by json")
	}
	if m.SQL != nil && m.SQL.NamesValue() {
		return errors.New(`a statement's values may be bound, and the journal keeps none, so calls cannot be matched by one; write \? or \$1 in its place`)
	}
	for _, values := range []map[string]string{m.Headers, m.Query} {
		for name, value := range values {
			if value != "*" && secret.Named(name) {
				return fmt.Errorf(`the journal masks %s, so calls cannot be matched by its value; "*" matches a call that has it`, name)
			}
		}
	}
	return nil
}
