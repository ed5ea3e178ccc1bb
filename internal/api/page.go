package api

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
)

//go:embed page
var pageFiles embed.FS

// livePage is one document, so that it loads whole before a token is known, and a policy that lets nothing else run in it.
var livePage = sync.OnceValues(func() (html, policy string) {
	read := func(names ...string) (text string) {
		for _, name := range names {
			content, _ := pageFiles.ReadFile("page/" + name) // it is embedded
			text += string(content)
		}
		return strings.ReplaceAll(text, "\r\n", "\n") // as a browser reads it for the digest
	}
	digest := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	style, script := read("page.css"), read("dom.js", "graph.js", "faults.js", "form.js", "journal.js", "main.js")
	html = strings.NewReplacer("<style></style>", "<style>"+style+"</style>", "</script>", script+"</script>").Replace(read("index.html"))
	return html, fmt.Sprintf("default-src 'none'; connect-src 'self'; img-src data:; style-src %s; script-src %s; form-action 'none'; base-uri 'none'; frame-ancestors 'none'", digest(style), digest(script))
})

func isPage(r *http.Request) bool { return r.Method == http.MethodGet && r.URL.EscapedPath() == "/" }

func writePage(w http.ResponseWriter, status int) {
	html, policy := livePage()
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", policy)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, html)
}
