package secret

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNamed(t *testing.T) {
	for _, name := range []string{"Authorization", "Set-Cookie", "X-Api-Key", "DB_PASSWORD", "access_token", "privateKey", "sig"} {
		assert.True(t, Named(name), name)
	}
	for _, name := range []string{"Accept", "Idempotency-Key", "Sec-WebSocket-Key", "TOKEN_FILE", "status_code", "monkey", "PATH"} {
		assert.False(t, Named(name), name)
	}
}

func TestInURLs(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://app:p@ss@db/app":       "postgres://app:***@db/app",
		"https://0123456789abcdef@host/":   "https://***@host/",
		"GET /a?page=2&api%5Fkey=abc done": "GET /a?page=2&api%5Fkey=*** done",
		"http://host:80/a@b?page=2":        "http://host:80/a@b?page=2",
	} {
		assert.Equal(t, want, InURLs(text))
	}
}

func TestHeader(t *testing.T) {
	assert.Equal(t, Mask, Header("Cookie", "a=b"))
	assert.Equal(t, "/next?token=***", Header("Location", "/next?token=abc"))
}

func TestHide(t *testing.T) {
	for _, c := range []struct{ name, value, printed, want string }{
		{"Authorization", "Bearer sesame", "bad sesame", "bad ***"},
		{"DB", "postgres://app:open%20up@db/x", "tried open up", "tried ***"},
		{"API", "http://host/?token=sesame", "bad sesame", "bad ***"},
		{"API", "https://0123456789abcdef@host/", "bad 0123456789abcdef", "bad ***"},
		{"Cookie", "session=sesame; theme=sepia", "sesame sepia", "*** sepia"},
		{"TOKEN", "a+b/c=d", "a%2Bb%2Fc%3Dd", Mask},
		{"TOKEN", "a+b.c=d", `/a\+b\.c=d/`, "/***/"},
		{"TOKEN", `a"b&cd`, `a\"b\u0026cd a\"b&cd`, "*** ***"},
		{"TOKEN", "it's me", `'it'\''s me'`, "'***'"},
		{"TOKEN", "first\nsecond", "log: second", "log: ***"},
		{"AUTH", "true", "true", "true"},
		{"NAME", "alpha", "alpha", "alpha"},
	} {
		var s Set
		assert.Equal(t, c.printed, s.Hide(c.printed), "before it is learned")
		s.Learn(c.name, c.value)
		assert.Equal(t, c.want, s.Hide(c.printed), c.value)
	}
}

func TestHideLeavesNoTailOfALongerSecret(t *testing.T) {
	var s Set
	s.Add("sesame")
	s.Add("sesame-seeds")
	assert.Equal(t, Mask, s.Hide("sesame-seeds"))
}
