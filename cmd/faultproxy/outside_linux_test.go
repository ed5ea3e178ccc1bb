package main

import (
	"cmp"
	"compress/gzip"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"

	"github.com/faultproxy/faultproxy/internal/certs"
)

// The test host, which has a network namespace of its own.
const (
	outsideV4 = "203.0.113.7"
	outsideV6 = "2001:db8::7"
)

func init() {
	programs["outside-host"], programs["as-in-a-container"] = outsideHost, asInAContainer
}

// outsideHost is a name server for *.example.com, a web server on 80 and 443, one that nobody trusts on 8443, and one that is not HTTP on 2525.
// It writes its CA to the file in its argument.
func outsideHost() {
	ca := certs.NewAuthority("the test host's CA")
	listen := func(port string) net.Listener {
		listener, err := net.Listen("tcp", ":"+port)
		if err != nil {
			log.Fatal(err)
		}
		return listener
	}
	site := outsideSite()
	serveTLS := func(port string, by *certs.Authority) {
		server := &http.Server{Handler: site, ErrorLog: log.New(io.Discard, "", 0), TLSConfig: &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return by.Issue("*.example.com", outsideV4) },
		}}
		listener := listen(port)
		go func() { log.Fatal(server.ServeTLS(listener, "", "")) }()
	}
	serveTLS("443", ca)
	serveTLS("8443", certs.Stranger())
	plain, greeter := listen("80"), listen("2525")
	go func() { log.Fatal(http.Serve(plain, site)) }()
	go func() {
		for conn, err := greeter.Accept(); err == nil; conn, err = greeter.Accept() {
			_, _ = io.WriteString(conn, "220 hello\n")
			_ = conn.Close()
		}
	}()
	names := &dns.Server{Addr: outsideV4 + ":53", Net: "udp", Handler: dns.HandlerFunc(answerLookup)}
	names.NotifyStartedFunc = func() {
		if err := os.WriteFile(os.Args[1], []byte(ca.PEM()), 0o644); err != nil {
			log.Fatal(err)
		}
	}
	log.Fatal(names.ListenAndServe())
}

func answerLookup(w dns.ResponseWriter, query *dns.Msg) {
	question, reply := query.Question[0], new(dns.Msg).SetReply(query)
	reply.RecursionAvailable = true
	head, onlyV6 := dns.RR_Header{Name: question.Name, Rrtype: question.Qtype, Class: dns.ClassINET}, strings.HasPrefix(question.Name, "v6.")
	switch {
	case !strings.HasSuffix(question.Name, ".example.com."):
		reply.Rcode = dns.RcodeNameError
	case question.Qtype == dns.TypeA && !onlyV6:
		reply.Answer = []dns.RR{&dns.A{Hdr: head, A: net.ParseIP(outsideV4)}}
	case question.Qtype == dns.TypeAAAA && onlyV6:
		reply.Answer = []dns.RR{&dns.AAAA{Hdr: head, AAAA: net.ParseIP(outsideV6)}}
	}
	_ = w.WriteMsg(reply)
}

func outsideSite() http.Handler {
	var mu sync.Mutex
	seen := map[string]int{}
	count := func(key string, more int) int {
		mu.Lock()
		defer mu.Unlock()
		seen[key] += more
		return seen[key]
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		times := count(r.Method+" "+r.Host+r.URL.Path, 1)
		switch r.URL.Path {
		case "/seen":
			fmt.Fprintln(w, count(cmp.Or(r.FormValue("method"), "GET")+" "+r.FormValue("at"), 0))
		case "/echo": // all that a signature may cover
			fmt.Fprintln(w, r.Proto, r.Method, r.Host, r.RequestURI)
			_ = r.Header.Write(w)
			_, _ = io.Copy(w, r.Body)
		case "/moved":
			http.Redirect(w, r, "https://other.example.com/peers", http.StatusFound)
		case "/count":
			fmt.Fprintln(w, "time", times)
		case "/login":
			http.SetCookie(w, &http.Cookie{Name: "sid", Value: "c00kie-0f-the-test", Path: "/"})
			w.Header().Set("Content-Encoding", "gzip")
			zip := gzip.NewWriter(w)
			_, _ = io.WriteString(zip, `{"access_token":"t0ken-0f-the-test","user":"beta"}`)
			_ = zip.Close()
		case "/events":
			for i := range 2 {
				fmt.Fprintf(w, "data: %d\n\n", i)
				_ = http.NewResponseController(w).Flush()
				time.Sleep(time.Duration(1-i) * 600 * time.Millisecond)
			}
		case "/repo/info/refs":
			_, _ = io.WriteString(w, strings.Repeat("a", 40)+"\trefs/heads/beta\n")
		default:
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, `["beta"]`+"\n")
		}
	})
}

// asInAContainer runs a command that may not take another process's descriptors or memory directly, as under Docker's default rules.
func asInAContainer() {
	runtime.LockOSThread()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_PROCESS_VM_READV, Jt: 2},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_PROCESS_VM_WRITEV, Jt: 1},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_PIDFD_GETFD, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	path, err := exec.LookPath(os.Args[1])
	err = cmp.Or(err, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}))); errno != 0 || err != nil {
		log.Fatal(errno, err)
	}
	log.Fatal(syscall.Exec(path, os.Args[1:], os.Environ()))
}
