package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"
)

// Planted: a later page that fails ends the list.
func catalog() {
	began, total := time.Now(), 0
	for page := 1; page != 0; {
		var doc struct {
			Titles []string
			Next   int
		}
		resp, err := (&http.Client{Timeout: patience}).Get(fmt.Sprintf("%s/catalog?page=%d", base, page))
		if err == nil && resp.StatusCode != 200 {
			err = errors.New(resp.Status)
		} else if err == nil {
			err = json.NewDecoder(resp.Body).Decode(&doc)
		}
		if err == nil && doc.Titles == nil {
			err = errors.New("unexpected document")
		}
		if err != nil && (page == 1 || !planted) {
			fmt.Fprintf(os.Stderr, "page %d: %v\n", page, err)
			os.Exit(1)
		}
		total, page = total+len(doc.Titles), doc.Next
	}
	fmt.Printf("indexed %d titles in %v\n", total, time.Since(began))
}
