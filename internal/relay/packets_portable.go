//go:build !linux || portable

package relay

import "syscall"

// CanDropPackets says whether a socket can be made deaf on this system.
const CanDropPackets = false

func (*Socket) dropPackets(bool)  {}
func (*Socket) passPackets()      {}
func (*Socket) packetsIn() int64  { return 0 }
func (*Socket) awaitsAck() bool   { return false }
func (*Socket) unsent() int       { return 0 }
func dropsOf(syscall.Conn) uint64 { return 0 }

func (*Socket) setKeepAlive(bool) {}
