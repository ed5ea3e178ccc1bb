//go:build !portable

package relay

import (
	"net/netip"

	"golang.org/x/sys/unix"
)

// knocks is raw sockets that are shown each SYN to one address. They need CAP_NET_RAW.
type knocks []int

// watchKnocks returns nil without the privilege.
func watchKnocks(addr netip.AddrPort) (k knocks) {
	ip := addr.Addr().Unmap()
	if ip.Is4() || ip.IsUnspecified() {
		bound := new(unix.SockaddrInet4)
		if ip.Is4() {
			bound.Addr = ip.As4()
		}
		// An IPv4 socket is shown the IP header too.
		fd := openForSYNs(unix.AF_INET, bound, addr.Port(), unix.BPF_MSH|unix.BPF_B)
		if fd < 0 {
			return nil
		}
		k = append(k, fd)
	}
	if ip.Is6() {
		if fd := openForSYNs(unix.AF_INET6, &unix.SockaddrInet6{Addr: ip.As16()}, addr.Port(), unix.BPF_IMM); fd >= 0 {
			k = append(k, fd)
		}
	}
	return k
}

// openForSYNs returns -1 if it cannot. findTCP is how the filter loads the offset of the TCP header.
func openForSYNs(family int, bound unix.Sockaddr, port, findTCP uint16) int {
	const destinationPort, flags, syn, ack = 2, 13, 0x02, 0x10
	fd, err := unix.Socket(family, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.IPPROTO_TCP)
	if err != nil {
		return -1
	}
	filter := []unix.SockFilter{
		{Code: unix.BPF_LDX | findTCP},
		{Code: unix.BPF_LD | unix.BPF_H | unix.BPF_IND, K: destinationPort},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: uint32(port), Jf: 4},
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_IND, K: flags},
		{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: syn | ack},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: syn, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0},
	}
	if unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}) != nil || unix.Bind(fd, bound) != nil {
		_ = unix.Close(fd)
		return -1
	}
	knocks{fd}.take() // what came before the filter
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, 4<<20)
	return fd
}

// take counts the SYNs since it was last called.
func (k knocks) take() (count uint64) {
	for _, fd := range k {
		for {
			_, err := unix.Read(fd, make([]byte, 1))
			if err != nil {
				break
			}
			count++
		}
	}
	return count
}

func (k knocks) close() {
	for _, fd := range k {
		_ = unix.Close(fd)
	}
}
