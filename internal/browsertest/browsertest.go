// Package browsertest opens pages in headless Chromium, for tests.
package browsertest

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/faultproxy/faultproxy/internal/testservers"
)

// Page is a tab in a browser of its own, which closes when the test ends.
type Page struct {
	t   testing.TB
	ctx context.Context
}

// Open loads a URL. Without Chromium it skips the test, or fails it if FAULTPROXY_NO_SKIP is set.
func Open(t testing.TB, address string) *Page {
	t.Helper()
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(testservers.Program(t, "chromium", "chromium-browser", "google-chrome")),
		chromedp.NoSandbox, // the sandbox refuses to run as root, as in most containers
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
		chromedp.Flag("no-proxy-server", true),
	)
	// Not t.Context, which ends before the browser can be closed in order.
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	page := &Page{t, ctx}
	page.Do(chromedp.Navigate(address))
	return page
}

// OpenFile loads a local file, as a double click would.
func OpenFile(t testing.TB, path string) *Page {
	t.Helper()
	absolute, err := filepath.Abs(path)
	require.NoError(t, err)
	return Open(t, (&url.URL{Scheme: "file", Path: filepath.ToSlash(absolute)}).String())
}

// Do runs actions, and ends the test if one fails.
func (p *Page) Do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	require.NoError(p.t, chromedp.Do(p.ctx, actions...))
}

// Eval returns the value of a JavaScript expression.
func Eval[T any](p *Page, expression string) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](expression))
	require.NoError(p.t, err, expression)
	return value
}

// Text returns what a person sees in the elements that a CSS selector picks, a line for each.
func (p *Page) Text(selector string) string {
	p.t.Helper()
	return Eval[string](p, fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.innerText ?? e.textContent).join("\n")`, selector))
}

// Await waits until the selector's Text matches a regular expression.
func (p *Page) Await(selector, pattern string) {
	p.t.Helper()
	wanted, deadline := regexp.MustCompile(pattern), time.Now().Add(30*time.Second)
	for text := p.Text(selector); !wanted.MatchString(text); text = p.Text(selector) {
		require.True(p.t, time.Now().Before(deadline), "%s shows %q, not %q", selector, text, pattern)
		time.Sleep(20 * time.Millisecond)
	}
}

// Click clicks with the mouse, once the element is visible.
func (p *Page) Click(selector string) {
	p.t.Helper()
	p.Do(chromedp.Click(chromedp.CSS(selector)))
}

// Press sends keys to whatever has the focus.
func (p *Page) Press(keys string) {
	p.t.Helper()
	p.Do(chromedp.KeyEvent(keys))
}

// Fill gives a field or a menu a value, as if a person had.
func (p *Page) Fill(selector, value string) {
	p.t.Helper()
	got := Eval[string](p, fmt.Sprintf(`{
		const field = document.querySelector(%q);
		field.value = %q;
		for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, {bubbles: true}));
		field.value
	}`, selector, value))
	require.Equal(p.t, value, got, "%s does not take it", selector)
}
