package report

import (
	"bytes"
	"encoding/json"
	"io"
)

// WriteJSON writes the report as report.json has it.
func (r *Report) WriteJSON(w io.Writer) error { return encode(w, r) }

func encode[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// caseFields is a Case without its methods.
type caseFields Case

// storedCase is a case in format 1. There a sweep's case has its grade as the verdict, and its verdict as the gate.
type storedCase struct {
	Replay  string `json:"replay"`
	Case    string `json:"case"`
	Verdict string `json:"verdict"`

	Link      string   `json:"link,omitempty"`
	Call      string   `json:"call,omitempty"`
	From      string   `json:"from,omitempty"`
	Fault     string   `json:"fault,omitempty"`
	Combined  bool     `json:"combined,omitempty"`
	While     string   `json:"while,omitempty"`
	Evidence  string   `json:"evidence,omitempty"`
	Cure      string   `json:"cure,omitempty"`
	Changed   []string `json:"changed,omitempty"`
	About     string   `json:"about,omitempty"`
	Confirmed bool     `json:"confirmed,omitempty"`
	Gate      Verdict  `json:"gate,omitempty"`
	Accepted  bool     `json:"accepted,omitempty"`
	Look      string   `json:"look,omitempty"`
	Outcome   string   `json:"outcome,omitempty"`
	OutcomeID string   `json:"outcome_id,omitempty"`

	caseFields
}

// MarshalJSON implements json.Marshaler.
func (c Case) MarshalJSON() ([]byte, error) {
	stored := storedCase{Replay: c.Group(), Case: c.Case, Verdict: c.Judgement(), caseFields: caseFields(c)}
	if s := c.Swept; s != nil {
		stored.Case, stored.Link, stored.Call, stored.Fault, stored.While = s.Fault(), s.Link, s.Call, s.Fault(), s.While
		stored.Evidence, stored.Accepted, stored.Look = s.Evidence, s.Accepted, s.Look
		stored.Cure, stored.Changed, stored.About, stored.Confirmed = s.Cure, s.Changed, s.About, s.Confirmed
		stored.From, stored.Combined, stored.Outcome, stored.OutcomeID = s.From, s.Combined, s.Outcome, s.OutcomeID
	}
	if c.Grade() != "" {
		stored.Gate = c.Verdict
	}
	var out bytes.Buffer
	err := encode(&out, stored)
	return out.Bytes(), err
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Case) UnmarshalJSON(data []byte) error {
	var stored storedCase
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	*c = Case(stored.caseFields)
	c.Verdict = Verdict(stored.Verdict)
	if stored.Fault == "" {
		c.Replay, c.Case = stored.Replay, stored.Case
		return nil
	}
	c.Swept = &Swept{
		Link: stored.Link, Call: stored.Call, While: stored.While, Evidence: stored.Evidence, Cure: stored.Cure, Changed: stored.Changed,
		About: stored.About, Confirmed: stored.Confirmed, Accepted: stored.Accepted, Look: stored.Look,
		From: stored.From, Combined: stored.Combined, Outcome: stored.Outcome, OutcomeID: stored.OutcomeID,
	}
	c.Swept.Mode, c.Swept.Timing = ParseFault(stored.Fault)
	if c.Verdict != Invalid {
		c.Swept.Grade, c.Verdict = Grade(stored.Verdict), stored.Gate
	}
	return nil
}
