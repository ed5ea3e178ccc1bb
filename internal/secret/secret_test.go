package secret

import (
	"encoding/base64"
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

func TestHideForms(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://app:p@ss@db/app":       "postgres://app:***@db/app",
		"https://0123456789abcdef@host/":   "https://***@host/",
		"GET /a?page=2&api%5Fkey=abc done": "GET /a?page=2&api%5Fkey=*** done",
		"http://host:80/a@b?page=2":        "http://host:80/a@b?page=2",
	} {
		assert.Equal(t, want, HideForms(text))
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

func TestEveryUsualFormIsMasked(t *testing.T) {
	for _, text := range []string{
		"postgres://app:SECRET/aa@db/x", "postgres://app:12/SECRET@db/x", "https://app:a/SECRET@host/x", "redis://:SECRET@cache:6379",
		"app:SECRET@tcp(db:3306)/shop", "jdbc:oracle:thin:scott/SECRET@db:1521/x", "jdbc:sqlserver://h;user=a;password=SECRET;encrypt=true",
		"host=db password=SECRET user=a", "host=db password = 'a SECRET'", "Server=h;Pwd={a;SECRET};", "AccountName=a;AccountKey=SECRET==;",
		"/?a=1;token=SECRET&b=2", "/?accesskey=SECRET", "/?user[password]=SECRET", "/cb#access_token=SECRET", "/?next=%2Fa%3Ftoken%3DSECRET",
		"curl -u me:SECRET host", "curl -fsSu 'me:a SECRET' host", "curl --user=me:SECRET host", "curl -H 'X-Api-Key: SECRET' host",
		"curl -H \"Authorization: Bearer SECRET\" host", "curl -d password=SECRET host", "curl -b session=x --cookie a=SECRET host",
		"tool --password SECRET", "tool --quiet --api-key=SECRET", "tool -token SECRET", "tool --client-secret 'a SECRET'", "java -Ddb.password=SECRET",
		"mysql -u root -pSECRET shop", "redis-cli -h cache -a SECRET ping", "docker login -u me -p SECRET", "PGPASSWORD=SECRET psql", "AUTH_HEADER=Bearer SECRET",
		"> Authentication: SECRET\r\n", "< Set-Cookie: id=SECRET; Path=/", "X-Auth-Header: SECRET", "db:\n  password: SECRET\n",
		`{"access_token":"SECRET"}`, `{'password': 'SECRET'}`, `"{\"secret\": \"SECRET\"}"`, `{ apiKey: 'SECRET' }`, "map[Authorization:[Bearer aSECRET1]]",
		"ALTER ROLE app PASSWORD 'SECRET'", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.SECRET", "-----BEGIN PRIVATE KEY-----\nSECRET\n-----END PRIVATE KEY-----",
		"<r><Password>SECRET</Password></r>", `<wsse:Password Type="a">SECRET</wsse:Password>`, "<SessionToken><![CDATA[a<SECRET]]></SessionToken>", "/p;jsessionid=SECRET",
		`{"tokens":["a","SECRET"]}`, `{"secret":{"id":1,"value":"SECRET"}}`, `{"name":"DB_PASSWORD","value":"SECRET"}`, `{"pwd":"SECRET"}`,
		"/bot123456:SECRETaaaaaaaaaaaaaaaaaaaa/getMe", "/services/T00/B00/SECRETaaaaaaaaaaaaaaaaaa", "using ghp_SECRETaaaaaaaaaaaaaaaaaaaa",
	} {
		masked := HideForms(text)
		assert.NotContains(t, masked, "SECRET", text)
		assert.Equal(t, masked, HideForms(masked), "masking twice changes nothing")
	}
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	for _, text := range []string{
		"password authentication failed for user app", "lookup failed: invalid token: expired", `{"code": "not_found", "key": "users", "total_tokens": 5}`,
		"level=error code=404 key=users", "Basic authentication is required", "http://[::1]:80/a@b", "http://host:80/@scope/name", "psql --no-password shop",
		"<Key>a/b</Key><Code>NoSuchKey</Code>", `{"pwd":"/home","name":"COLOUR","value":"red"}`,
		"tool --token-file /run/token", `curl -u "me:$PASSWORD" -H "Authorization: Bearer ${env.TOKEN}"`, "UPDATE a SET password = ? WHERE token = $1", "mysql --port 3306",
	} {
		assert.Equal(t, text, HideForms(text))
	}
}

func TestArgumentsAndBasicAuthenticationAreLearnt(t *testing.T) {
	LearnArguments([]string{"tool", "--password", "it's in args", "-u", "me:in-user", "sh", "-c", "TOKEN=in-script run"})
	Learn("Authorization", "Basic bWU6aW4tYmFzaWM=")
	assert.Equal(t, "***, ***, ***, ***", Hide("it's in args, in-user, in-script, in-basic"))
}

func TestASecretIsMaskedInsideBase64(t *testing.T) {
	var s Set
	s.Add("open-sesame-seeds")
	for _, user := range []string{"a:", "ab:", "abc:"} {
		assert.Contains(t, s.Hide(base64.StdEncoding.EncodeToString([]byte(user+"open-sesame-seeds"))), Mask, user)
	}
}

func TestOnlyLikelyCredentialsAreNoticedInTraffic(t *testing.T) {
	Notice("", "/search?key=settings&access_token=f00dfeed42")
	assert.Equal(t, "settings ***", Hide("settings f00dfeed42"))
}
