package link

import (
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/journal"
)

// redisTransaction is the commands that the server has queued since MULTI.
type redisTransaction struct{ queued []*redisExchange }

func setEffect(record *journal.Record, effect journal.Effect) {
	record.Update(func(e *journal.Entry) { e.Effect = effect })
}

func (t *redisTransaction) queue(ex *redisExchange) {
	setEffect(ex.record, journal.Pending)
	t.queued = append(t.queued, ex)
}

// ran takes in the next result in the reply to EXEC.
func (t *redisTransaction) ran(errorCode string) {
	if len(t.queued) > 0 {
		setEffect(t.queued[0].record, redisEffect(t.queued[0].request.name, errorCode))
		t.queued = t.queued[1:]
	}
}

// redisEffect knows that a script keeps what it wrote before it failed.
func redisEffect(command, errorCode string) journal.Effect {
	isScript := strings.HasPrefix(command, "EVAL") || command == "FCALL"
	switch {
	case errorCode == "":
		return journal.Happened
	case isScript && (errorCode == "ERR" || errorCode == "WRONGTYPE"):
		return journal.Unknown
	}
	return journal.DidNot
}

func (t *redisTransaction) end(effect journal.Effect) {
	for _, ex := range t.queued {
		setEffect(ex.record, effect)
	}
	t.queued = nil
}

// abandon is for the end of the session. The server discards the queue, unless it was sent EXEC.
func (t *redisTransaction) abandon(unanswered []*redisExchange, unreadable bool) {
	if unreadable || slices.ContainsFunc(unanswered, func(ex *redisExchange) bool { return ex.request.name == "EXEC" }) {
		t.end(journal.Unknown)
	} else {
		t.end(journal.DidNot)
	}
}
