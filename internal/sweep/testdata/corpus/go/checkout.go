package main

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"
)

// Planted: each try gets a new idempotency key.
func checkout() {
	key, client := rand.Text(), http.Client{Timeout: patience}
	for try := 1; ; try++ {
		if planted {
			key = rand.Text()
		}
		req, _ := http.NewRequest("POST", base+"/orders", strings.NewReader(`{"sku":"anvil"}`))
		req.Header.Set("Idempotency-Key", key)
		resp, err := client.Do(req)
		if err != nil && try == 1 && !os.IsTimeout(err) {
			fmt.Fprintln(os.Stderr, "hiccup, one more go...")
			time.Sleep(300 * time.Millisecond)
			continue
		}
		var order struct{ ID string }
		if err == nil && resp.StatusCode != 201 {
			err = fmt.Errorf("status %d", resp.StatusCode)
		} else if err == nil {
			err = json.NewDecoder(resp.Body).Decode(&order)
		}
		if err != nil || order.ID == "" {
			fmt.Printf("✗ order not confirmed (%v)\n", err)
			os.Exit(1)
		}
		fmt.Printf("✓ order %s placed at %s\n", order.ID, time.Now().Format(time.Kitchen))
		return
	}
}
