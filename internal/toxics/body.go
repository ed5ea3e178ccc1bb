package toxics

import (
	"context"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// Payload is a body: text as typed, or a map or list as JSON.
type Payload string

// DecodeNode implements conf.Decodable.
func (p *Payload) DecodeNode(d conf.Decoder, n *conf.Node) error {
	if n.Kind <= conf.Scalar {
		text, err := d.Text(n)
		*p = Payload(text)
		return err
	}
	value, err := d.Resolve(n)
	if err == nil {
		*p = Payload(value.JSON())
	}
	return err
}

// Body replaces the body of the upstream's reply.
type Body struct {
	shapesReply
	Text        Payload `key:"text,short,required" doc:"The new body: text, or a map or list to send as JSON"`
	ContentType string  `key:"content_type" doc:"Replaces the reply's Content-Type too"`
}

// DecodeNode takes a map without a text key for the JSON to send.
func (b *Body) DecodeNode(d conf.Decoder, n *conf.Node) error {
	if n.Kind == conf.Map && n.Get("text") == nil && n.Get("content_type") == nil {
		return d.Decode(n, &b.Text)
	}
	return d.DecodeFields(n, b)
}

// Validate implements Effect.
func (b *Body) Validate() error {
	return CheckHeaders(map[string]string{"Content-Type": b.ContentType})
}

// Shape implements Shaper.
func (b *Body) Shape(_ context.Context, r *Reply, _ *Active, hit func()) error {
	if r.Body == nil {
		return nil
	}
	hit()
	r.replaceBody(string(b.Text))
	if b.ContentType != "" {
		r.Header.Set("Content-Type", b.ContentType)
	}
	return nil
}

// replaceBody also drops the headers that described the old bytes.
func (r *Reply) replaceBody(body string) {
	r.Body, r.Length = strings.NewReader(body), int64(len(body))
	for _, name := range []string{"Content-Encoding", "Content-Md5", "Content-Digest", "Digest", "Trailer"} {
		delete(r.Header, name)
	}
}
