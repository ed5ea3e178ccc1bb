//go:build unix

package replay

import (
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/faultproxy/faultproxy/internal/report"
	"github.com/faultproxy/faultproxy/internal/service"
)

func TestEventuallyRepeatsAStepUntilItHolds(t *testing.T) {
	cases := playOnApp(t, `cases:
  third-try:
    steps:
      - {http: "${edge.url}/count", eventually: 10s, expect: {json: {$: 3}}, save: {last: $}}
      - {http: "POST ${app.url}/echo", body: "${last}", expect: {json: {$: 3}, calls: {link: edge, count: 3}}}
  never: {steps: [{http: "${app.url}/pid", eventually: 500ms, expect: {status: 404}}]}
  no-action: {steps: [{eventually: 30ms, expect: {calls: {link: edge, count: 1}}}]}
`)
	requireVerdict(t, report.Pass, cases[0])
	requireVerdict(t, report.Fail, cases[1], "got status 200 (still, after", "tries in 500ms)")
	requireVerdict(t, report.Fail, cases[2], "the wire saw 0 (still")
}

func TestEachTriesEveryValueAndNamesThoseThatFail(t *testing.T) {
	cases := playOnApp(t, `cases:
  some-fail: {steps: [{each: [a, ok, b], http: "POST ${app.url}/echo", body: "${item}", expect: {contains: ok}}]}
  saved-list:
    steps:
      - set: {item: outer}
      - {http: "POST ${app.url}/echo", body: '[{"v": "$${nothing}"}, {"v": "b"}]', save: {list: $}}
      - {each: "${list}", http: "POST ${edge.url}/echo", body: "${item.v}", expect: {matches: '^(\$\{nothing\}|b)$'}}
      - {http: "POST ${app.url}/echo", body: "${item}", expect: {contains: outer, calls: {link: edge, count: 2}}}
  empty-list:
    steps:
      - {http: "POST ${app.url}/echo", body: "[]", save: {list: $}}
      - {each: {row: "${list}"}, http: "${app.url}/${row}", expect: {status: 200}}
`)
	requireVerdict(t, report.Fail, cases[0], "for a", "for b")
	assert.Len(t, cases[0].Problems, 2)
	requireVerdict(t, report.Pass, cases[1])
	requireVerdict(t, report.Invalid, cases[2], "at least one value")
}

func TestSetValuesKeepTheirBytesAndFollowTheSeed(t *testing.T) {
	replay := fmt.Sprintf(`cases:
  random:
    steps:
      - set: {a: {random: 1KiB}, b: {random: 1KiB}}
      - {http: "POST ${app.url}/echo", body: "${a}", expect: {sha256: "${a.sha256}"}, save: {sum: sha256}}
      - {http: "POST ${app.url}/echo", body: "${sum} ${a.size}", expect: {contains: "${a.sha256} 1024", lacks: "${b.sha256}"}}
  file:
    steps:
      - set: {note: {file: note.txt}, empty: ""}
      - {http: "POST ${app.url}/echo", body: "${note}${empty}", expect: {sha256: %x}}
  missing: {steps: [{set: {note: {file: absent.txt}}}, {http: "${app.url}/pid", expect: {status: 200}}]}
`, sha256.Sum256([]byte("a\r\n\x00")))
	cases := playOnApp(t, replay)
	requireVerdict(t, report.Pass, cases[0])
	requireVerdict(t, report.Pass, cases[1])
	requireVerdict(t, report.Invalid, cases[2], "absent.txt")
	assert.Equal(t, cases[0].Steps[2].Output, playOnApp(t, replay)[0].Steps[2].Output)
}

func TestFilesAndFormsArriveAsWritten(t *testing.T) {
	cases := playOnApp(t, `cases:
  multipart:
    steps:
      - http: POST ${app.url}/parts
        form: {title: a&b, password: open-sesame}
        files:
          doc: [note.txt, {content: x, name: 'say "hi".txt', type: text/plain}]
          raw: {content: ""}
        expect: {status: 200}
  encoded: {steps: [{http: "POST ${app.url}/echo", form: {a: "1 & 2", b: é}, expect: {status: 200}}]}
  missing: {steps: [{http: "POST ${app.url}/parts", files: {doc: absent.txt}, expect: {status: 200}}]}
`)
	assert.Equal(t, `password|||"***"
title|||"a&b"
doc|note.txt|application/octet-stream|"a\r\n\x00"
doc|say "hi".txt|text/plain|"x"
raw|raw|application/octet-stream|""
`, cases[0].Steps[0].Output)
	assert.Equal(t, "a=1+%26+2&b=%C3%A9", cases[1].Steps[0].Output)
	requireVerdict(t, report.Invalid, cases[2], "absent.txt")
}

func TestSHA256CoversWhatIsNotKept(t *testing.T) {
	const size = service.MaxOutput + 100
	for source, action := range map[string]string{
		"reply":   fmt.Sprintf(`http: "${app.url}/zeros/%d"`, size),
		"gzip":    fmt.Sprintf(`http: "${app.url}/zeros/%d?gzip"`, size),
		"command": fmt.Sprintf(`run: head -c %d /dev/zero`, size),
	} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			c := playOnApp(t, fmt.Sprintf("steps: [{%s, expect: {sha256: %x}}]", action, sha256.Sum256(make([]byte, size))))[0]
			requireVerdict(t, report.Pass, c)
		})
	}
}

func TestSHA256NeedsAWholeReadableBody(t *testing.T) {
	cases := playOnApp(t, fmt.Sprintf(`cases:
  cut:
    steps:
      - inject: {link: edge, truncate: 2B}
      - {http: "POST ${edge.url}/echo", body: abcd, expect: {error: cut short, sha256: %x}}
  cut-gzip:
    steps:
      - inject: {link: edge, truncate: 12B}
      - {http: "${edge.url}/zeros/9?gzip", expect: {status: 200}}
  unreadable: {steps: [{http: "POST ${app.url}/echo?encoding=br", body: ab, expect: {sha256: %x}}]}
  empty: {steps: [{http: "POST ${app.url}/echo?encoding=gzip", expect: {sha256: %[2]x}}]}
`, sha256.Sum256([]byte("ab")), sha256.Sum256(nil)))
	requireVerdict(t, report.Fail, cases[0], "the output is incomplete")
	requireVerdict(t, report.Fail, cases[1], "the body was cut short")
	requireVerdict(t, report.Fail, cases[2], "encoded as br")
	requireVerdict(t, report.Pass, cases[3])
}
