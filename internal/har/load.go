package har

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/faultproxy/faultproxy/internal/hosts"
)

// Load reads a HAR file. Entries that are not HTTP, or that got no reply, are left out.
func Load(path string) (*Tape, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.Size() > 2*MaxSize { // text and base64 take more room than the traffic did
		return nil, fmt.Errorf("%s is over the limit of %d MiB for a HAR file", path, 2*MaxSize>>20)
	}
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(f, 2*MaxSize), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	var har file
	err = json.Unmarshal(data, &har)
	if syntax, isSyntax := errors.AsType[*json.SyntaxError](err); isSyntax {
		return nil, fmt.Errorf("%s:%d: this is not JSON, which a HAR file is: %w", path, 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	} else if wrong, isWrong := errors.AsType[*json.UnmarshalTypeError](err); isWrong {
		return nil, fmt.Errorf("%s is not HAR: %s cannot be a JSON %s", path, cmp.Or(wrong.Field, "the whole"), wrong.Value)
	} else if err != nil || har.Log.Entries == nil {
		return nil, fmt.Errorf("%s is not HAR: it has no log.entries", path)
	}
	var all []*Exchange
	for i := range har.Log.Entries {
		x, err := har.Log.Entries[i].exchange()
		if err != nil {
			return nil, fmt.Errorf("%s: entry %d: %w", path, i+1, err)
		} else if x != nil {
			all = append(all, x)
		}
	}
	slices.SortStableFunc(all, func(a, b *Exchange) int { return a.Started.Compare(b.Started) })
	tape := new(Tape)
	tape.Add(all...)
	return tape, nil
}

func nameOf(u *url.URL) string {
	return hosts.Name(u.Hostname(), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}

func (e *entry) exchange() (_ *Exchange, err error) {
	if e.Request.URL == "" || e.Request.Method == "" {
		return nil, errors.New("its request needs a method and a url")
	}
	u, err := url.Parse(e.Request.URL)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || e.Response.Status <= 0 {
		return nil, nil // a browser also lists what it made up or blocked
	}
	if status := e.Response.Status; status < http.StatusSwitchingProtocols || status > 999 {
		return nil, fmt.Errorf("%d is not the status of a reply", status)
	}
	x := &Exchange{
		Destination: Destination{To: cmp.Or(e.To, nameOf(u)), Secure: u.Scheme == "https"}, HTTP2: strings.Contains(e.Response.HTTPVersion, "2"),
		Method: strings.ToUpper(e.Request.Method), Host: u.Host, Target: u.RequestURI(), Header: e.Request.Headers.header(),
	}
	x.Started, _ = time.Parse(time.RFC3339Nano, e.Started) // without one, the file's order stands
	x.Addr, _ = netip.ParseAddr(strings.Trim(e.Address, "[]"))
	var requestErr error
	if post := e.Request.PostData; post != nil {
		x.Header.Set("Content-Type", cmp.Or(x.Header.Get("Content-Type"), post.MimeType))
		x.Body, requestErr = decodeBody(cmp.Or(post.Text, post.Params.form()), post.Encoding)
	}
	x.Reply, err = e.Response.reply(x.Method)
	return x, errors.Join(requestErr, err)
}

func (p pairs) form() string {
	form := url.Values{}
	for _, field := range p {
		form.Add(field.Name, field.Value)
	}
	return form.Encode()
}

func (r *response) reply(method string) (reply Reply, err error) {
	reply = Reply{Status: r.Status, Header: r.Headers.header(), Trailer: r.Trailers.header(), Pauses: r.Pauses, End: r.End}
	reply.Header.Del("Content-Encoding") // HAR has the content as it is once decoded
	if r.Content.Text == nil {
		if r.Content.Size > 0 && r.Status/100 != 3 && method != http.MethodHead {
			reply.End = Missing
		}
		return reply, nil
	}
	reply.Body, err = decodeBody(*r.Content.Text, r.Content.Encoding)
	if reply.Status == http.StatusNotModified && len(reply.Body) > 0 {
		reply.Status = http.StatusOK // a browser has filled it in from its cache
	}
	if reply.Header.Get("Content-Type") == "" && strings.Contains(r.Content.MimeType, "/") {
		reply.Header.Set("Content-Type", r.Content.MimeType)
	}
	return reply, err
}
