package main

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"time"
)

// Planted: forty tries with no pause.
func poller() {
	slog.Info("polling", "pid", os.Getpid(), "url", base)
	tries, pause := 3, 150*time.Millisecond
	if planted {
		tries, pause = 40, 0
	}
	for try := 1; ; try++ {
		resp, err := (&http.Client{Timeout: patience}).Get(base + "/rates")
		if err == nil && resp.StatusCode >= 500 && try < tries {
			slog.Warn("retrying", "attempt", try, "status", resp.StatusCode)
			time.Sleep(pause << try)
			continue
		}
		var doc struct{ Rates map[string]float64 }
		if err == nil && resp.StatusCode != 200 {
			err = fmt.Errorf("%s", resp.Status)
		} else if err == nil {
			err = json.NewDecoder(resp.Body).Decode(&doc)
		}
		if err != nil || doc.Rates == nil {
			slog.Error("no rates", "err", err)
			os.Exit(1)
		}
		for currency, rate := range doc.Rates {
			fmt.Printf("rate{currency=%q} %g %d\n", currency, rate, time.Now().UnixMilli())
		}
		slog.Info("done", "attempts", try)
		return
	}
}
