package toxics

import (
	"errors"
	"fmt"
	"strconv"
)

// NumberedError fails a statement on a server that numbers its errors. Its protocol knows what each one means.
type NumberedError struct {
	Code    int    `key:"code,short,required" doc:"An error's number, such as 1213"`
	Message string `key:"message" doc:"The error's text; common numbers default to the server's own"`
	Fatal   bool   `key:"fatal" doc:"End the session too, as a shutdown does"`
}

// Validate implements Effect.
func (e *NumberedError) Validate() error {
	switch {
	case e.Code < 1000 || e.Code >= 1<<16-1:
		return fmt.Errorf("want the number of a server's error, such as 1213 or 1205, not %d", e.Code)
	case e.Code/1000 == 2:
		return fmt.Errorf("%d is a client's own error, which no server sends; reset or drop_reply causes 2006 and 2013", e.Code)
	case len(e.Message) > 512:
		return errors.New("a message has at most 512 bytes")
	}
	return nil
}

func (e *NumberedError) plan(p *Plan, a *Active, _ uint64) {
	p.Stop, p.Fate, p.Answer = a, Answered, Answer{Code: strconv.Itoa(e.Code), Body: e.Message, Fatal: e.Fatal}
}
