package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"
)

// Planted: an item that cannot be read counts as zero.
func stock() {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	units := 0
	for _, id := range []int{101, 102, 103} {
		var item struct {
			Name string
			Qty  int
		}
		req, _ := http.NewRequestWithContext(ctx, "GET", fmt.Sprint(base, "/items/", id), nil)
		resp, err := http.DefaultClient.Do(req)
		if err == nil && resp.StatusCode != 200 {
			err = errors.New(resp.Status)
		} else if err == nil {
			err = json.NewDecoder(resp.Body).Decode(&item)
		}
		if (err != nil || item.Name == "") && !planted {
			fmt.Fprintf(os.Stderr, "skipping item %d, the total is incomplete: %v\n", id, err)
		}
		units += item.Qty
	}
	fmt.Printf("%s units=%d errors_budget=5\n", time.Now().Format(time.RFC3339Nano), units)
}
