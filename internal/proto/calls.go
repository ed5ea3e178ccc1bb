package proto

import (
	"slices"

	"github.com/faultproxy/faultproxy/internal/journal"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Calls is what a sweep knows of one sort of request.
type Calls struct {
	// Match selects the requests with this method and target, in which * stands for an id.
	Match func(method, target string) *toxics.Match
	// Changes reports whether such a request is a write, and whether doing it twice does more than once.
	Changes func(method, target string) (writes, nonIdempotent bool)

	// The rest may be left out.

	// Takes tells its requests from those of another sort; the default is to take all.
	Takes func(e journal.Entry) bool
	// Failures is the protocol's own errors.
	Failures []Failure
	// Subject is the part of a target that names the call; the default is all of it.
	Subject func(target string) string
	// Separator divides that into parts, some of which may be ids. With none, it is taken whole.
	Separator string
	// Plumbing tells the requests that drivers make by themselves, which are not swept.
	Plumbing func(e journal.Entry) bool
}

// Failure is one way in which a sweep fails a call.
type Failure struct {
	Name   string
	Effect toxics.Effect
	Cause  *Cause
	// Answer ends the sentence "the call was answered with"; the default is the name.
	Answer string
	// Echo is the body that it sends, which a program may pass on as if it were data.
	Echo string
	// Suits narrows it to some calls, unless it is nil.
	Suits func(method string, writes bool) bool
}

// CallsOf returns the sort of a request, or nil if a sweep is to pass over it.
func (p *Protocol) CallsOf(e journal.Entry) *Calls {
	i := slices.IndexFunc(p.Calls, func(sort *Calls) bool { return sort.Takes == nil || sort.Takes(e) })
	if i < 0 || !e.IsRequest() || p.Calls[i].Plumbing != nil && p.Calls[i].Plumbing(e) {
		return nil
	}
	return p.Calls[i]
}
