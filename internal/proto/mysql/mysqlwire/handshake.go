package mysqlwire

import (
	"bytes"
	"encoding/binary"
)

// Capabilities is what a server offers, or a client asks for.
type Capabilities uint32

// Those that matter to a link.
const (
	Compression      Capabilities = 1<<5 | 1<<26 // zlib or zstd
	Protocol41       Capabilities = 1 << 9
	TLS              Capabilities = 1 << 11
	DeprecateEOF     Capabilities = 1 << 24
	OptionalMetadata Capabilities = 1 << 25
	QueryAttributes  Capabilities = 1 << 27
)

// Greeting is a server's first packet.
type Greeting []byte

// capabilitiesAt returns where their lower half is, or 0 if this is no greeting. The upper half is five bytes on.
func (g Greeting) capabilitiesAt() int {
	const version, idAndSalt, fromCapabilities = 10, 4 + 8 + 1, 7
	if len(g) <= HeaderSize || g[HeaderSize-1] != 0 || g[HeaderSize] != version || Size(g) > 1<<10 {
		return 0
	}
	name := bytes.IndexByte(g[HeaderSize:], 0)
	if at := HeaderSize + name + 1 + idAndSalt; name > 0 && at+fromCapabilities <= len(g) {
		return at
	}
	return 0
}

// IsGreeting tells one by its first bytes.
func IsGreeting(start []byte) bool { return Greeting(start).capabilitiesAt() > 0 }

// Capabilities is what it offers.
func (g Greeting) Capabilities() Capabilities {
	at := g.capabilitiesAt()
	return Capabilities(binary.LittleEndian.Uint16(g[at:])) | Capabilities(binary.LittleEndian.Uint16(g[at+5:]))<<16
}

// Offer changes that.
func (g Greeting) Offer(c Capabilities) {
	at := g.capabilitiesAt()
	binary.LittleEndian.PutUint16(g[at:], uint16(c))
	binary.LittleEndian.PutUint16(g[at+5:], uint16(c>>16))
}

// Login is a client's first packet: its login, or the start of that alone, which asks for TLS.
type Login []byte

const loginStart = 32

// IsLogin tells one in the form that all have had since 4.1.
func IsLogin(packet []byte) bool {
	return len(packet) >= HeaderSize+loginStart && Login(packet).Capabilities()&Protocol41 != 0
}

// Capabilities is what it asks for.
func (l Login) Capabilities() Capabilities {
	return Capabilities(binary.LittleEndian.Uint32(l[HeaderSize:]))
}

// Ask changes that.
func (l Login) Ask(c Capabilities) { binary.LittleEndian.PutUint32(l[HeaderSize:], uint32(c)) }

// AsksForTLS reports that a handshake follows, and the login after that.
func (l Login) AsksForTLS() bool { return l.Capabilities()&TLS != 0 && len(l) == HeaderSize+loginStart }

// TLSRequest is the packet that goes before this login where it is sent over TLS.
func (l Login) TLSRequest() []byte {
	request := Login(Packet(1, string(l[HeaderSize:HeaderSize+loginStart])))
	request.Ask(l.Capabilities() | TLS)
	return request
}
