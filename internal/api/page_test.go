package api

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/browsertest"
	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/control"
	"github.com/faultproxy/faultproxy/internal/hub"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

func withProfile(t *testing.T, name string) Options {
	return Options{Profiles: map[string][]toxics.Fault{name: v1Decode[[]toxics.Fault](t, `[{"link": "cp", "status": 503}]`)}}
}

func openPage(t *testing.T, address string) *browsertest.Page {
	page := browsertest.Open(t, address)
	page.Await(".node b", "cp")
	return page
}

func TestPageSwitchesAProfileOnAndClearsIt(t *testing.T) {
	r := newV1Rig(t, withProfile(t, "outage"))
	require.Equal(t, 200, r.cross("/before"))
	page := openPage(t, r.url)
	const top = `document.querySelector("#profiles button").getBoundingClientRect().top`
	before := browsertest.Eval[float64](page, top)
	page.Fill("#profile-for", "10m")
	page.Click("#profiles button")
	page.Await("#faults", `status: 503\s+0 hits · (10m 0s|9m \d+s) left`)
	assert.InDelta(t, before, browsertest.Eval[float64](page, top), 1, "the button stays under the pointer")
	require.Equal(t, 503, r.cross("/during"))
	page.Await("#journal tr", `(?s)GET /during\s+503.*status\n.*GET /before\s+200`)
	page.Await("#faults", "1 hit ")
	page.Await(".node", "fault: status")

	page.Click("#journal-failed")
	page.Await("#journal tr:not(.event) td:nth-child(3)", `^GET /during$`)
	page.Await("#journal tr.event", `(?s)fault \{link: cp, status: 503\}\s+expires at.*started`)
	page.Fill("#journal-text", "nothing like this")
	page.Await("#journal-note", "Nothing in the journal fits")

	for _, button := range []string{"#profiles button", "#faults button", "#clear-all"} {
		page.Await("#profiles button", "Switch off")
		page.Click(button)
		page.Await("#no-faults", "None")
		assert.Equal(t, 200, r.cross("/after"), button)
		page.Click("#profiles button")
	}
}

func TestPageKeepsMarkupAsText(t *testing.T) {
	const markup = `<img/src=x><script>document.title='ran'</script>`
	r := newV1Rig(t, withProfile(t, markup))
	odd := v1Decode[hub.Status](t, r.must(201, "POST /v1/links", `{"name": "`+markup+`", "stub": {"/**": "ok"}}`))
	r.must(201, "POST /v1/faults", `{"link": "`+markup+`", "body": "`+markup+`"}`)
	r.send(odd.URL, "GET /?"+markup, "") // a query goes on the wire as it is written
	page := openPage(t, r.url)
	for _, place := range []string{".node b", "#faults code", "#profiles b", "#journal tr:not(.event) td:nth-child(2)", "#journal tr:not(.event) td:nth-child(3)"} {
		page.Await(place, regexp.QuoteMeta(markup))
	}
	page.Fill("#journal-link", markup)
	page.Fill("#link", markup)
	page.Fill("#for", markup)
	page.Click("#inject-button")
	page.Await("#inject-error", regexp.QuoteMeta(markup))
	page.Click("#profiles button")
	page.Await("#profiles button", "Switch off")
	// The page's policy would stop a script anyway, so look for the elements.
	assert.Equal(t, 1, browsertest.Eval[int](page, `document.querySelectorAll("script, img").length`))
	page.Do(chromedp.EmulateViewport(360, 700))
	assert.Equal(t, 360, browsertest.Eval[int](page, `dispatchEvent(new Event("resize")), Math.max(document.documentElement.scrollWidth, 360)`), "it fits a phone")
}

func TestPageAsksForTheToken(t *testing.T) {
	options := withProfile(t, "outage")
	options.Token = "sesame"
	r := newV1Rig(t, options)
	page := browsertest.Open(t, r.url)
	page.Await("#login", "needs its token")
	assert.NotContains(t, page.Text("body"), "outage")
	page.Press("wrong" + kb.Enter)
	page.Await("#login-error", "not this server")
	page.Press("sesame" + kb.Enter)
	page.Click("#profiles button")
	page.Await("#faults", "status: 503")
	assert.Equal(t, 503, r.cross("/"))
	page.Do(chromedp.Reload())
	page.Await("#faults", "1 hit")
	assert.Equal(t, r.url+"/", browsertest.Eval[string](page, "location.href"))
}

func TestPageInjectsEveryKind(t *testing.T) {
	r := newV1Rig(t, Options{})
	// No traffic is sent, so the stub's address will do for any protocol.
	for _, scheme := range []string{"h2c", "postgres", "redis"} {
		r.must(201, "POST /v1/links", fmt.Sprintf(`{"name": %q, "upstream": %q, "tls": %t}`, scheme, strings.Replace(r.cp, "http", scheme, 1), scheme == "h2c"))
	}
	require.NoError(t, r.Hub.StartCapturing(hub.Capturing{}))
	r.must(201, "POST /v1/links", `{"name": "shop", "capture": "shop.example.com"}`)
	links := r.Hub.Links()
	page := openPage(t, r.url)
	inject := func(want string) {
		t.Helper()
		page.Click("#inject-button")
		if !assert.Eventually(t, func() bool { return len(r.Hub.Faults()) == 1 }, v1Patience, 5*time.Millisecond) {
			require.FailNow(t, page.Text("#inject-error"), want)
		}
		assert.Equal(t, v1Decode[toxics.Fault](t, want).String(), r.Hub.Faults()[0].Fault.String())
		r.must(200, "DELETE /v1/faults", "")
	}
	for _, kind := range toxics.Kinds {
		fits := links[slices.IndexFunc(links, func(l hub.Status) bool { return l.Config.Protocol().Takes(kind.Level) })]
		page.Fill("#link", fits.Name)
		page.Fill("#kind", kind.Name)
		// Each form comes filled in with its kind's example.
		example, err := conf.Parse("example", []byte(kind.Example))
		require.NoError(t, err)
		inject(fmt.Sprintf(`{"link": %q, %q: %s, "for": "5m"}`, fits.Name, kind.Name, example.JSON()))
	}
	assert.NotContains(t, page.Text("#kind"), "status", "a Redis link is offered no HTTP kind")

	for name, match := range map[string]string{"postgres": `{"sql": "^COMMIT"}`, "redis": `{"command": "GET"}`} {
		page.Fill("#link", name)
		page.Fill("#kind", "reset")
		page.Fill("#match", browsertest.Eval[string](page, `document.querySelector("#match").placeholder`))
		inject(fmt.Sprintf(`{"link": %q, "match": %s, "reset": true, "for": "5m"}`, name, match))
	}

	page.Fill("#link", "cp")
	page.Fill("#kind", "status")
	page.Fill("[name=headers]", "Retry-After")
	page.Click("#inject-button")
	page.Await("#inject-error", "headers takes JSON")
	page.Click("#triggers summary")
	for field, value := range map[string]string{"[name=headers]": `{"Retry-After": "1"}`, "#match": "GET /a/*", "[name=first]": "2", "[name=probability]": "0.5", "#for": "1h"} {
		page.Fill(field, value)
	}
	inject(`{"link": "cp", "match": "GET /a/*", "status": {"code": 503, "headers": {"Retry-After": "1"}}, "first": 2, "probability": 0.5, "for": "1h"}`)
}

func TestPageWorksByKeyboard(t *testing.T) {
	r := newV1Rig(t, withProfile(t, "outage"))
	page := openPage(t, r.url)
	tabTo := func(selector string) {
		t.Helper()
		for tabs := 0; !browsertest.Eval[bool](page, fmt.Sprintf("document.activeElement.matches(%q)", selector)); tabs++ {
			require.Less(t, tabs, 40, "Tab does not reach %s", selector)
			page.Press(kb.Tab)
		}
	}
	tabTo("#profiles button")
	page.Press(" ")
	page.Await(":focus", "Switch off") // the focus has outlived a redraw
	page.Press(kb.Enter)
	page.Await("#no-faults", "None")

	tabTo(".node.link")
	page.Press(kb.Enter + "status")
	tabTo("[name=code]")
	page.Press("418" + kb.Enter)
	page.Await("#faults", "status: 418")
	assert.Equal(t, 418, r.cross("/"))
	tabTo("#faults button")
	page.Press(kb.Enter)
	page.Await("#no-faults", "None")
	assert.Equal(t, 200, r.cross("/"))
}

func TestPageSaysWhenTheServerIsGone(t *testing.T) {
	r := newV1Rig(t, Options{})
	var gone atomic.Bool
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if gone.Load() {
			panic(http.ErrAbortHandler)
		}
		r.ServeHTTP(w, request)
	}))
	t.Cleanup(front.Close)
	page := openPage(t, front.URL)
	assert.Empty(t, page.Text("#gone"))
	gone.Store(true)
	page.Await("#gone", "The server is gone")
	page.Click("#clear-all")
	page.Await("#problem", "may not have been done")

	// The rate is then taken over the gap, which is longer than its usual window.
	r.must(201, "POST /v1/faults", `{"link": "cp", "status": 503, "every": 2}`)
	for range 100 {
		r.cross("/")
	}
	browsertest.Eval[bool](page, `{ const now = performance.now.bind(performance); performance.now = () => now() + 10000; true }`)
	gone.Store(false)
	page.Await(".node", `[1-9][\d.]* req/s · [\d.]+m?s\s+50% errors`)
	page.Await("#gone", "^$")
}

func TestPageShowsNoCountdownWhileAScopeIsRenewed(t *testing.T) {
	r := newV1Rig(t, Options{})
	page := openPage(t, r.url)
	_, err := r.client.OpenScope(t.Context(), control.ScopeSpec{Faults: []toxics.Fault{toxics.New("cp", &toxics.Reset{})}})
	require.NoError(t, err)
	page.Await("#faults small", "hits")
	assert.NotRegexp(t, "[56]s left", page.Text("#faults"))
	page.Await("#faults", "while its holder renews it")

	r.must(201, "POST /v1/scopes", `{"name": "left", "ttl": "6s", "faults": {"link": "cp", "status": 503}}`)
	r.must(200, "POST /v1/scopes/left/renew", "")
	page.Await("#faults", `\ds left · scope left`)
}
