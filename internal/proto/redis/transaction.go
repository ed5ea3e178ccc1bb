package redis

import (
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/journal"
)

// transaction is the commands that the server has queued since MULTI.
type transaction struct{ queued []*exchange }

func setEffect(record *journal.Record, effect journal.Effect) {
	record.Update(func(e *journal.Entry) { e.Effect = effect })
}

func (t *transaction) queue(ex *exchange) {
	setEffect(ex.Record, journal.Pending)
	t.queued = append(t.queued, ex)
}

// ran takes in the next result in the reply to EXEC.
func (t *transaction) ran(errorCode string) {
	if len(t.queued) > 0 {
		setEffect(t.queued[0].Record, effectOf(t.queued[0].Request.name, errorCode))
		t.queued = t.queued[1:]
	}
}

// effectOf knows that a script keeps what it wrote before it failed.
func effectOf(command, errorCode string) journal.Effect {
	isScript := strings.HasPrefix(command, "EVAL") || command == "FCALL"
	switch {
	case errorCode == "":
		return journal.Happened
	case isScript && (errorCode == "ERR" || errorCode == "WRONGTYPE"):
		return journal.Unknown
	}
	return journal.DidNot
}

func (t *transaction) end(effect journal.Effect) {
	for _, ex := range t.queued {
		setEffect(ex.Record, effect)
	}
	t.queued = nil
}

// abandon is for the end of the session. The server discards the queue, unless it was sent EXEC.
func (t *transaction) abandon(unanswered []*exchange, unreadable bool) {
	if unreadable || slices.ContainsFunc(unanswered, func(ex *exchange) bool { return ex.Request.name == "EXEC" }) {
		t.end(journal.Unknown)
	} else {
		t.end(journal.DidNot)
	}
}
