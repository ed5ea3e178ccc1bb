// Command serve is one service of the shop: serve NAME FIXED. Each service's address is in the variable with its name.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/faultproxy/faultproxy/internal/sweep/testdata/shop"
)

func ask(service string, timeout time.Duration) (lines []string, err error) {
	client := &http.Client{Timeout: timeout, Transport: &http.Transport{DisableKeepAlives: true}}
	reply, err := client.Get("http://" + os.Getenv(service) + "/")
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode == http.StatusTooManyRequests && service == "sessions" {
		time.Sleep(time.Second) // as its Retry-After asks, since this one is tried again
	}
	if reply.StatusCode != http.StatusOK {
		why, _ := io.ReadAll(reply.Body)
		return nil, fmt.Errorf("%s answered %s: %s", service, reply.Status, why)
	}
	if err := json.NewDecoder(reply.Body).Decode(&lines); err != nil {
		return nil, fmt.Errorf("the reply of %s: %w", service, err)
	}
	return lines, nil
}

func main() {
	name := os.Args[1]
	log.Fatal(http.ListenAndServe(os.Getenv(name), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		lines, err := shop.Answer(name, os.Args[2] == "true", ask)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(lines)
	})))
}
