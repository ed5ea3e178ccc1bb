package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"time"
)

// Planted: a fixed pause in place of Retry-After.
func quota() {
	client := http.Client{Timeout: patience}
	resp, err := client.Get(base + "/settings")
	if err == nil && resp.StatusCode == 429 {
		seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
		pause := time.Duration(seconds) * time.Second
		if planted {
			pause = 100 * time.Millisecond
		}
		time.Sleep(pause)
		resp, err = client.Get(base + "/settings")
	}
	var settings struct{ Limit *int }
	if err == nil && resp.StatusCode != 200 {
		err = fmt.Errorf("HTTP %d", resp.StatusCode)
	} else if err == nil {
		err = json.NewDecoder(resp.Body).Decode(&settings)
	}
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	if err != nil || settings.Limit == nil {
		out.Encode(map[string]any{"at": time.Now(), "problem": fmt.Sprint("limit unknown: ", err)})
		os.Exit(1)
	}
	out.Encode(map[string]any{"at": time.Now(), "limit": settings.Limit})
}
