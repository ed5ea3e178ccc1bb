package toxics

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/journal"
)

// Digest has a link journal a keyed sum of what a path selects in each request's body.
// Whoever has the key can then tell whether that was a given value, and no body is kept.
type Digest struct {
	alwaysValid
	Link string    `key:"link,required" doc:"The link"`
	Path conf.Path `key:"path,required" doc:"A JSONPath"`
	Key  string    `key:"key,required" doc:"Random text, which is never shown"`
}

// AsFault returns it in the form that links act on. It picks no request.
func (d Digest) AsFault() Fault { return Fault{Link: d.Link, Kind: Kind{Level: HTTP}, Effect: &d} }

func (*Digest) plan(*Plan, *Active, uint64) {}

func (d *Digest) suits(c *Call) bool {
	const mostValues = 100_000
	if c.Body == nil {
		return false
	}
	c.Digests = append(c.Digests, d.sum(""))
	doc, err := conf.ParseDocument(c.Body())
	if err != nil {
		return false
	}
	if found := d.Path.Found(doc, mostValues); found != nil {
		c.Digests = append(c.Digests, d.sum(found.Canonical()))
	}
	return false
}

func (d *Digest) sum(value string) string {
	mac := hmac.New(sha256.New, []byte(d.Key))
	mac.Write([]byte(d.Path.String() + "\x00" + value))
	return hex.EncodeToString(mac.Sum(nil)[:8])
}

// MatchDigests reports whether the body of a journalled request had these values, and whether its digests tell.
func MatchDigests(e *journal.Entry, wanted conf.PathValues, key string) (holds, known bool) {
	holds = true
	for _, want := range wanted {
		d := Digest{Path: want.Path, Key: key}
		if !slices.Contains(e.Digests, d.sum("")) {
			return false, false
		}
		had := func(value string) bool { return slices.Contains(e.Digests, d.sum(value)) }
		value := want.Value.Canonical()
		holds = holds && (had(value) || !want.Path.Singular() && value != "[]" && had("["+value+"]")) // as in PathValue.Holds
	}
	return holds, true
}
