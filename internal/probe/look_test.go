package probe

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/faultproxy/faultproxy/internal/service"
	"github.com/faultproxy/faultproxy/internal/topology"
)

func TestBlurHidesWhatTellsTheUserNothing(t *testing.T) {
	for _, pair := range [][2]string{
		{"2027-01-02T17:52:26.123Z failed", "2027-01-03T09:00:01.9Z failed"},
		{"status: 2027-01-02 17:52:26", "status: 2028-01-02 17:52:27"},
		{`{"ts":1798912346.12}`, `{"ts":1798912399.5}`},
		{"6f1c2a9e-0b1d-4c3e-8f4a-1234567890ab", "00000000-aaaa-4bbb-8ccc-ddddeeeeffff"},
		{"request_id=abc", "request_id=xyz"},
		{`{"requestId":"abc"}`, `{"requestId":"xyz"}`},
		{"request: a1b2", "request: 77zz"},
		{"req=101 failed", "req=102 failed"},
		{"commit 9fceb02d", "commit 1a410efb"},
		{"pid 41", "pid 4242"},
		{"dial 127.0.0.1:40001: refused", "dial 127.0.0.1:5002: refused"},
		{"port=40001 cp_port: 40001", "port=40002 cp_port: 40002"},
		{"gave up after 998ms", "gave up after 1.02s"},
		{"gave up after 1.5 minutes", "gave up after 2 minutes"},
		{`{"elapsed_ms":12,"time_ms":3}`, `{"elapsed_ms":340,"time_ms":4}`},
		{"open /tmp/faultproxy-1/tmp2/a", "open /tmp/faultproxy-34/tmp5/a"},
	} {
		assert.Equal(t, Blur(pair[0]), Blur(pair[1]))
	}
}

func TestBlurKeepsStatusesCodesAndWording(t *testing.T) {
	for _, pair := range [][2]string{
		{"got 404", "got 500"},
		{"request: 404", "request: 500"},
		{"transport: 502", "transport: 503"},
		{"upstream timeout: 504", "upstream timeout: 408"},
		{"send request: refused", "send request: timeout"},
		{"ECONNRESET", "ECONNREFUSED"},
		{"SQLSTATE 57P01", "SQLSTATE 53300"},
		{`{"code":100001}`, `{"code":100002}`},
		{"error E10001: no", "error E10002: no"},
		{"error #1045", "error #2002"},
		{"code 0x80070005", "code 0x80070002"},
		{`{"dir":"/tmp/faultproxy-1/a","cause":"denied"}`, `{"dir":"/tmp/faultproxy-1/a","cause":"missing"}`},
	} {
		assert.NotEqual(t, Blur(pair[0]), Blur(pair[1]), pair[0])
	}
}

func TestLookIncludesTheOutcome(t *testing.T) {
	look := func(o Output) string { return Look(&o, new(topology.Vars)) }
	assert.NotEqual(t, look(Output{Status: 502}), look(Output{Status: 504}))
	assert.NotEqual(t, look(Output{Exit: &service.Exit{Code: 1}}), look(Output{Exit: &service.Exit{Code: 2}}))
	assert.Equal(t, look(Output{Status: 502, Body: "no  peers\n"}), look(Output{Status: 502, Body: "no peers"}))
}
