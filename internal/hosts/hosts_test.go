package hosts

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCovers(t *testing.T) {
	for pattern, names := range map[string]map[string]bool{
		"api.example.com":     {"api.example.com:443": true, "api.example.com.evil.test:443": false, "xapi.example.com:443": false, "": false},
		"API.example.com.:80": {"api.example.com:80": true, "api.example.com:443": false},
		"*.example.com":       {"a.b.example.com:443": true, "example.com:443": false, "badexample.com:443": false},
		":5432":               {"localhost:5432": true, "localhost:54320": false, "/run/db:5432": false},
		"127.0.0.1:6379":      {"localhost:6379": true},
		"[2001:db8::7]:80":    {"[2001:db8::7]:80": true},
		"2001:DB8:0::7":       {"[2001:db8::7]:80": true},
		"/run/*.sock":         {"/run/docker.sock": true, "localhost:80": false},
		"localhost:0":         {"localhost:41000": true, "localhost:0": true, "localhost:5432": false},
		"*":                   {"/run/docker.sock": true, "localhost:80": true},
	} {
		assert.NoError(t, Check(pattern))
		for name, want := range names {
			assert.Equal(t, want, Covers(pattern, name), "%s, %s", pattern, name)
		}
	}
	for _, bad := range []string{"", ":", "https://api.example.com", "api.example.com/v1", "db:99999", "a b", "api.*.com"} {
		assert.Error(t, Check(bad), bad)
	}
}
