package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// peersClient lists the peers at the URL in its first argument. With
// "swallow" after that, it prints "no peers" on any error.
func peersClient() {
	peers, err := fetchPeers(os.Args[1])
	if err != nil && len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, time.Now().Format(time.RFC3339Nano), "lookup failed:", err)
		syscall.Exit(1) // os.Exit would sleep for a second under the race detector
	}
	if len(peers) == 0 {
		peers = []string{"no peers"}
	}
	fmt.Println(strings.Join(peers, "\n"))
	syscall.Exit(0)
}

func fetchPeers(base string) (peers []string, err error) {
	reply, err := (&http.Client{Timeout: 2 * time.Second}).Get(base + "/registry/7/peers")
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, errors.New(reply.Status)
	}
	return peers, json.NewDecoder(reply.Body).Decode(&peers)
}

// peersServer answers /peers from UPSTREAM, with the flaw that BUG names.
func peersServer() {
	bug, wedged := os.Getenv("BUG"), false
	if bug == "no-start" {
		fmt.Println("cannot start: DB_PASSWORD", os.Getenv("DB_PASSWORD"), "was refused")
		os.Exit(3)
	}
	http.HandleFunc("/health", func(http.ResponseWriter, *http.Request) {})
	http.HandleFunc("/env", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, strings.Join(os.Environ(), "\n")) })
	http.HandleFunc("/pid", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, os.Getpid()) })
	http.HandleFunc("/peers", func(w http.ResponseWriter, _ *http.Request) {
		peers, err := fetchPeers(os.Getenv("UPSTREAM"))
		wedged = wedged || err != nil && bug == "wedge"
		if wedged {
			err = errors.New("wedged")
		}
		switch {
		case err != nil && bug == "crash":
			fmt.Println("fatal:", err)
			os.Exit(4)
		case err != nil && bug != "swallow":
			fmt.Println("lookup failed:", err)
			http.Error(w, "lookup failed: "+err.Error(), http.StatusBadGateway)
		default:
			fmt.Fprintln(w, "peers:", peers)
		}
	})
	fmt.Println(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil))
}

// quirkyServer takes its quirks from each request's query.
func quirkyServer() {
	fmt.Println("starting")
	duration := func(r *http.Request, name string) time.Duration {
		d, _ := time.ParseDuration(r.URL.Query().Get(name))
		return d
	}
	get := func(variable string) (status int) {
		reply, err := http.Get(os.Getenv(variable))
		if err != nil {
			return 0
		}
		defer reply.Body.Close()
		_, _ = io.Copy(io.Discard, reply.Body)
		return reply.StatusCode
	}
	http.HandleFunc("/pay", func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(duration(r, "sleep"))
		status, _ := strconv.Atoi(r.URL.Query().Get("status"))
		if to := r.URL.Query().Get("to"); to != "" {
			w.Header().Set("Location", to)
		}
		w.WriteHeader(cmp.Or(status, http.StatusOK))
	})
	var wedged sync.Mutex
	sinceFailure := 0
	http.HandleFunc("/ask", func(w http.ResponseWriter, r *http.Request) {
		wedged.Lock()
		status, wedge := get("UPSTREAM"), time.Duration(0)
		if status != http.StatusOK {
			w.WriteHeader(http.StatusBadGateway)
			wedge, sinceFailure = duration(r, "wedge"), 1
			if r.URL.Query().Has("die") {
				time.AfterFunc(duration(r, "die"), func() { syscall.Exit(3) })
			}
		} else if r.URL.Query().Has("flap") && sinceFailure > 0 {
			sinceFailure++
			if sinceFailure%3 != 0 {
				w.WriteHeader(http.StatusInternalServerError)
			}
		}
		time.AfterFunc(wedge, wedged.Unlock)
		time.AfterFunc(duration(r, "late"), func() {
			fmt.Println("asked and got", status)
			get("AUDIT")
		})
	})
	fmt.Println(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil))
}
