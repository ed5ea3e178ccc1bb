package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"text/tabwriter"
	"time"
)

// Planted: no timeout.
func inventory() {
	client := http.Client{Timeout: patience}
	if planted {
		client.Timeout = 0
	}
	resp, err := client.Get(base + "/items")
	if err != nil {
		log.Fatal(err)
	}
	if resp.StatusCode != 200 {
		log.Fatalf("shop answered %s", resp.Status)
	}
	var page struct {
		Items []struct {
			Name string
			Qty  int
		}
	}
	if err := json.NewDecoder(resp.Body).Decode(&page); err != nil {
		log.Fatalf("decode inventory: %v", err)
	}
	if page.Items == nil {
		log.Fatal("decode inventory: no items field")
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "NAME\tQTY\tCHECKED")
	for _, item := range page.Items {
		fmt.Fprintf(w, "%s\t%d\t%s\n", item.Name, item.Qty, time.Now().Format(time.Stamp))
	}
	w.Flush()
}
