// Package browsertest opens pages in headless Chromium, for tests.
package browsertest

import (
	"context"
	"net/url"
	"path/filepath"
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
