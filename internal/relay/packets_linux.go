//go:build !portable

package relay

import (
	"errors"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// CanDropPackets says whether a socket can be made deaf on this system.
const CanDropPackets = true

// control does nothing on a socket that is closed.
func (s *Socket) control(call func(fd int)) {
	_ = s.wire.raw.Control(func(fd uintptr) { call(int(fd)) })
}

var (
	dropAll = []unix.SockFilter{{Code: unix.BPF_RET | unix.BPF_K}}
	// A TCP socket's filter sees a packet from its TCP header on.
	dropAllButAcks = []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: 13},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: 0x10, Jf: 7}, // the flags are ACK alone
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: 12},
		{Code: unix.BPF_ALU | unix.BPF_RSH | unix.BPF_K, K: 4},
		{Code: unix.BPF_ALU | unix.BPF_LSH | unix.BPF_K, K: 2},
		{Code: unix.BPF_MISC | unix.BPF_TAX},
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_LEN},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_X, Jf: 1}, // and the header is all of it
		{Code: unix.BPF_RET | unix.BPF_K, K: 1 << 16},
		{Code: unix.BPF_RET | unix.BPF_K},
	}
)

func (s *Socket) dropPackets(butAcks bool) {
	filter := dropAll
	if butAcks {
		filter = dropAllButAcks
	}
	s.control(func(fd int) {
		_ = unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
	})
}

func (s *Socket) passPackets() {
	s.control(func(fd int) { _ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_DETACH_FILTER, 0) })
}

func (s *Socket) setKeepAlive(on bool) {
	s.control(func(fd int) {
		const second = 1
		enabled := 0
		if on {
			enabled = 1
		}
		_ = errors.Join(unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, second), unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, second),
			unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_KEEPALIVE, enabled)) // a Unix socket has none of them
	})
}

// tcpInfo is empty for a Unix socket.
func (s *Socket) tcpInfo() (info unix.TCPInfo) {
	s.control(func(fd int) {
		if got, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			info = *got
		}
	})
	return info
}

func (s *Socket) packetsIn() int64 { return int64(s.tcpInfo().Segs_in) }
func (s *Socket) awaitsAck() bool  { return s.tcpInfo().Unacked > 0 }
func (s *Socket) unsent() int      { return int(s.tcpInfo().Notsent_bytes) }

// dropsOf counts the packets that the kernel has dropped at a socket.
func dropsOf(socket syscall.Conn) uint64 {
	var info [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(info))
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_, _, _ = unix.Syscall6(unix.SYS_GETSOCKOPT, fd, unix.SOL_SOCKET, unix.SO_MEMINFO, uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
		})
	}
	return uint64(info[unix.SK_MEMINFO_DROPS])
}
