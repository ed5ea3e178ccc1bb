package toxics

import (
	"slices"
	"strconv"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
)

// GoAway drains an HTTP/2 connection, as a proxy does that is being replaced.
type GoAway struct {
	alwaysValid
	Code HTTP2Code `key:"code" doc:"An error such as ENHANCE_YOUR_CALM, or its number; the default is NO_ERROR"`
}

// HTTP2Code is an error code of RFC 9113.
type HTTP2Code uint32

var http2Codes = strings.Fields(`NO_ERROR PROTOCOL_ERROR INTERNAL_ERROR FLOW_CONTROL_ERROR SETTINGS_TIMEOUT STREAM_CLOSED FRAME_SIZE_ERROR
	REFUSED_STREAM CANCEL COMPRESSION_ERROR CONNECT_ERROR ENHANCE_YOUR_CALM INADEQUATE_SECURITY HTTP_1_1_REQUIRED`)

// MarshalText implements encoding.TextMarshaler.
func (c HTTP2Code) MarshalText() ([]byte, error) {
	if c < HTTP2Code(len(http2Codes)) {
		return []byte(http2Codes[c]), nil
	}
	return strconv.AppendUint(nil, uint64(c), 10), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (c *HTTP2Code) UnmarshalText(text []byte) error {
	number, err := strconv.ParseUint(string(text), 10, 32)
	if i := slices.Index(http2Codes, strings.ToUpper(string(text))); i >= 0 {
		number = uint64(i)
	} else if err != nil {
		return conf.Unknown("HTTP/2 error", string(text), http2Codes)
	}
	*c = HTTP2Code(number)
	return nil
}

func (*GoAway) suits(c *Call) bool { return c.HTTP2 }

func (g *GoAway) plan(p *Plan, a *Active, _ uint64) {
	p.Stop, p.Fate, p.Answer = a, Answered, Answer{GoAway: &g.Code}
}
