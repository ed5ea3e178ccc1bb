//go:build linux && (amd64 || arm64) && !portable

// Package seccomp hands a process tree's network calls to this process.
package seccomp

import (
	"runtime"
	"slices"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Where the kernel's struct seccomp_data has its fields.
const (
	numberAt = 0
	archAt   = 4
	argsAt   = 16
)

var nativeArch = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]

// foreignConnects is the numbers by which a 32-bit program connects.
var foreignConnects = map[string][]uint32{"amd64": {102, 362}, "arm64": {283}}[runtime.GOARCH]

type program = []bpf.Instruction

func load(at uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: at, Size: 4} }

func fail(errno unix.Errno) bpf.Instruction {
	return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

// when runs body, which returns, if what was last loaded passes a test.
func when(test bpf.JumpTest, value uint32, body ...bpf.Instruction) program {
	return append(program{bpf.JumpIf{Cond: test, Val: value, SkipFalse: uint8(len(body))}}, body...)
}

func filter() []unix.SockFilter {
	allow, notify := bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}, bpf.RetConstant{Val: unix.SECCOMP_RET_USER_NOTIF}
	// Only a datagram's sendto and recvfrom have an address, so streams are not slowed.
	withAddress := slices.Concat(
		program{load(argsAt + 4*8)}, when(bpf.JumpNotEqual, 0, notify),
		program{load(argsAt + 4*8 + 4)}, when(bpf.JumpNotEqual, 0, notify), program{allow})
	// TCP Fast Open and io_uring connect without connect. A program does without them, as on a kernel that has them turned off.
	noFastOpen := func(flagsArgument uint32) program {
		return append(program{load(argsAt + flagsArgument*8)}, when(bpf.JumpBitsSet, unix.MSG_FASTOPEN, fail(unix.EOPNOTSUPP))...)
	}
	foreign := program{load(numberAt)}
	for _, number := range foreignConnects {
		foreign = append(foreign, when(bpf.JumpEqual, number, notify)...)
	}
	raw, _ := bpf.Assemble(slices.Concat( // it is the same each time
		program{load(archAt)}, when(bpf.JumpNotEqual, nativeArch, append(foreign, allow)...),
		program{load(numberAt)},
		when(bpf.JumpEqual, unix.SYS_CONNECT, notify),
		when(bpf.JumpEqual, unix.SYS_GETPEERNAME, notify),
		when(bpf.JumpEqual, unix.SYS_RECVFROM, withAddress...),
		when(bpf.JumpEqual, unix.SYS_SENDTO, append(noFastOpen(3), withAddress...)...),
		when(bpf.JumpEqual, unix.SYS_SENDMSG, append(noFastOpen(2), allow)...),
		when(bpf.JumpEqual, unix.SYS_IO_URING_SETUP, fail(unix.ENOSYS)),
		program{allow},
	))
	instructions := make([]unix.SockFilter, len(raw))
	for i, in := range raw {
		instructions[i] = unix.SockFilter{Code: in.Op, Jt: in.Jt, Jf: in.Jf, K: in.K}
	}
	return instructions
}
