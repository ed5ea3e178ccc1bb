package faulttest

import (
	"fmt"
	"strconv"
	"time"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Latency delays the bytes of a connection, by whole milliseconds.
func Latency(d time.Duration) Fault { return fault(&toxics.Latency{Latency: d}) }

// Bandwidth limits each connection's rate. Zero holds data until the fault is cleared.
func Bandwidth(bytesPerSecond int64) Fault {
	return fault(&toxics.Bandwidth{Rate: conf.Rate(bytesPerSecond)})
}

// Slicer cuts data into packets of about size bytes, with a pause after each.
func Slicer(size, variation int64, pause time.Duration) Fault {
	return fault(&toxics.Slicer{AverageSize: conf.Size(size), SizeVariation: conf.Size(variation), Delay: pause})
}

// LimitData closes a connection after so many bytes.
func LimitData(bytes int64) Fault { return fault(&toxics.LimitData{Bytes: conf.Size(bytes)}) }

// SlowClose delays a connection's close.
func SlowClose(d time.Duration) Fault { return fault(&toxics.SlowClose{Delay: d}) }

// Timeout drops a connection's data and closes it after d; zero is never.
func Timeout(d time.Duration) Fault { return fault(&toxics.Timeout{Timeout: d}) }

// ResetPeer resets a connection d after its first byte.
func ResetPeer(d time.Duration) Fault { return fault(&toxics.ResetPeer{Timeout: d}) }

// Down refuses connections and closes open ones.
func Down() Fault { return fault(&toxics.Down{}) }

// Delay holds a request, then forwards it.
func Delay(d time.Duration) Fault { return fault(&toxics.Delay{Delay: d}) }

// DelayBetween holds each request for a log-normal time with this median and 99th percentile.
func DelayBetween(p50, p99 time.Duration) Fault { return fault(&toxics.Delay{P50: p50, P99: p99}) }

// Hang neither forwards nor answers a request, until its client leaves or d is up; zero is never.
func Hang(d time.Duration) Fault { return fault(&toxics.Hang{Timeout: d}) }

// Reset answers a request with an RST. The upstream never sees it.
func Reset() Fault { return fault(&toxics.Reset{}) }

// DropReply lets the upstream act, loses its reply, and closes the connection.
func DropReply() Fault { return fault(&toxics.DropReply{}) }

// Status answers a request with this status, and does not forward it.
func Status(code int) Fault { return fault(&toxics.Status{Code: code}) }

// Body replaces the body of the real reply.
func Body(text string) Fault { return fault(&toxics.Body{Text: toxics.Payload(text)}) }

// Truncate cuts a reply's body after so many bytes, and closes the connection.
func Truncate(bytes int64) Fault {
	return fault(&toxics.Truncate{}).set("Truncate", "at", fmt.Sprint(bytes, "B"))
}

// TruncatePercent cuts a reply's body after this share of it, and closes the connection.
func TruncatePercent(percent float64) Fault {
	return fault(&toxics.Truncate{}).set("TruncatePercent", "at", fmt.Sprint(percent, "%"))
}

// StallAfter stops a reply's body after so many bytes. The rest arrives once the fault is cleared.
func StallAfter(bytes int64) Fault {
	return fault(&toxics.Stall{}).set("StallAfter", "at", fmt.Sprint(bytes, "B"))
}

// StallPercent stops a reply's body after this share of it.
func StallPercent(percent float64) Fault {
	return fault(&toxics.Stall{}).set("StallPercent", "at", fmt.Sprint(percent, "%"))
}

// TruncateMessages closes the connection after so many server-sent events, or WebSocket or gRPC messages.
func TruncateMessages(n int) Fault { return fault(&toxics.Truncate{Point: toxics.Point{Messages: &n}}) }

// StallMessages stops a reply after so many server-sent events, or WebSocket or gRPC messages.
func StallMessages(n int) Fault { return fault(&toxics.Stall{Point: toxics.Point{Messages: &n}}) }

// GoAway drains an HTTP/2 connection, and leaves the request unprocessed.
func GoAway() Fault { return fault(&toxics.GoAway{}) }

// IdleDrop forgets a connection that has been idle for d, as a NAT does. Its next bytes get an RST.
func IdleDrop(d time.Duration) Fault { return fault(&toxics.IdleDrop{Idle: d}) }

// Partition has the kernel drop every packet, so that TCP keepalive fires. It needs Linux.
func Partition() Fault { return fault(&toxics.Partition{}) }

// PacketLoss drops this share of a connection's chunks of data. They are not sent again.
func PacketLoss(percent float64) Fault {
	return fault(&toxics.PacketLoss{}).set("PacketLoss", "loss_rate", fmt.Sprint(percent, "%"))
}

// Drip sends a reply's body slowly.
func Drip(bytesPerSecond int64) Fault { return fault(&toxics.Drip{Rate: conf.Rate(bytesPerSecond)}) }

// Blackhole lets nothing pass either way, not even a close. All of it arrives once the fault is cleared.
func Blackhole() Fault { return fault(&toxics.Blackhole{}) }

// Duplicate sends the upstream a request twice. The client gets the first reply.
func Duplicate() Fault { return fault(&toxics.Duplicate{}) }

// RateLimit answers 429 with Retry-After to requests past count in each span of per.
func RateLimit(count int, per time.Duration) Fault {
	return fault(&toxics.RateLimit{}).set("RateLimit", "rate", fmt.Sprint(count, "/", per))
}

// Edit changes parts of the real reply: those that SetJSON, RemoveJSON, WithHeader and WithoutHeader name.
func Edit() Fault { return fault(&toxics.Edit{}) }

// Unreachable leaves connect() unanswered, and silences open connections.
func Unreachable() Fault { return fault(&toxics.Unreachable{}) }

// Corrupt flips a bit in the byte after the first skip of each connection, and in this share of those that follow.
func Corrupt(percent float64, skip int64) Fault {
	return fault(&toxics.Corrupt{Share: toxics.Share(percent), Skip: conf.Size(skip)})
}

// TLSProblem is what [TLS] does to a handshake.
type TLSProblem string

// The problems.
const (
	Expired   = TLSProblem(toxics.Expired)
	WrongHost = TLSProblem(toxics.WrongHost)
	Untrusted = TLSProblem(toxics.Untrusted)
	Stall     = TLSProblem(toxics.Stalled)
)

// TLS closes a link's open connections, and spoils the handshakes of new ones.
func TLS(problem TLSProblem) Fault { return fault(&toxics.TLS{Problem: toxics.TLSProblem(problem)}) }

// DNSProblem is how a lookup fails.
type DNSProblem string

// The problems.
const (
	NoSuchName    = DNSProblem(toxics.NoSuchName)
	ServerFailure = DNSProblem(toxics.ServerFailure)
	NoAnswer      = DNSProblem(toxics.NoAnswer)
)

// DNS closes a captured command's connections to a host, and fails its lookups of it.
func DNS(problem DNSProblem) Fault { return fault(&toxics.DNS{Problem: toxics.DNSProblem(problem)}) }

// GRPCStatus ends a gRPC call with a status such as codes.Unavailable.
func GRPCStatus[Code ~int | ~uint32](code Code) Fault {
	return fault(&toxics.GRPCStatus{}).set("GRPCStatus", "code", strconv.Itoa(int(code)))
}

// PGError fails a Postgres statement with a SQLSTATE, such as "40001".
func PGError(sqlState string) Fault { return fault(&toxics.PGError{Code: sqlState}) }

// MySQLError fails a MySQL or MariaDB statement with an error's number, such as 1213.
func MySQLError(number int) Fault { return fault(&toxics.NumberedError{Code: number}) }

// RedisError refuses a Redis command with a code such as "READONLY", or a whole line.
func RedisError(text string) Fault { return fault(&toxics.RedisError{Text: text}) }
