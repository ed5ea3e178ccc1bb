package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
)

// Planted: an unchecked type assertion.
func whoami() {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	field := func(method, path, token, key string) string {
		die := func(why any) {
			fmt.Fprintf(os.Stderr, "whoami: %s: %v\n", path, why)
			os.Exit(3)
		}
		req, _ := http.NewRequestWithContext(ctx, method, base+path, nil)
		req.Header.Set("Authorization", "Bearer "+token)
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			die(err)
		}
		if resp.StatusCode >= 300 {
			die(resp.Status)
		}
		var doc any
		if err := json.NewDecoder(resp.Body).Decode(&doc); err != nil {
			die(err)
		}
		if planted {
			return doc.(map[string]any)[key].(string)
		}
		object, _ := doc.(map[string]any)
		value, ok := object[key].(string)
		if !ok {
			die("reply lacks " + key)
		}
		return value
	}
	token := field("POST", "/token", "", "token")
	fmt.Printf("Logged in as %s (session %s)\n", field("GET", "/me", token, "login"), token[:8])
}
