// Package shop is a system of ten services, with nested fallbacks, a retry and telemetry that may be lost.
//
//	front ─ sessions (tried twice)
//	      ─ catalog ─ prices, or else pricelist
//	                ─ stock, or else a warning
//	      ─ suggest, or else popular, or else editors
//	      ─ metrics
//
// Unless it is fixed, catalog waits longer for prices than front does for catalog; and
// front drops the items without a word when prices, stock and suggest all fail.
package shop

import (
	"fmt"
	"strings"
	"time"
)

// Services lists them all.
var Services = strings.Fields("front sessions catalog prices pricelist stock suggest popular editors metrics")

// Ask calls a service, and returns its lines.
type Ask func(service string, timeout time.Duration) ([]string, error)

const short, long, tooLong = time.Second, 3 * time.Second, 5 * time.Second

// Answer is what a service does with a request.
func Answer(service string, fixed bool, ask Ask) ([]string, error) {
	switch service {
	case "front":
		return front(fixed, ask)
	case "catalog":
		return catalog(fixed, ask)
	}
	return []string{"by " + service}, nil
}

// firstOf asks each service in turn, until one answers.
func firstOf(ask Ask, timeout time.Duration, services ...string) (lines []string, err error) {
	for _, service := range services {
		if lines, err = ask(service, timeout); err == nil {
			break
		}
		timeout = short
	}
	return lines, err
}

func catalog(fixed bool, ask Ask) ([]string, error) {
	prices, err := firstOf(ask, map[bool]time.Duration{true: short, false: tooLong}[fixed], "prices", "pricelist")
	if err != nil {
		return nil, err
	}
	stock, err := ask("stock", short)
	if err != nil {
		stock = []string{"warning: stock is not known"}
	}
	return []string{"anvil", prices[0], stock[0]}, nil
}

func front(fixed bool, ask Ask) ([]string, error) {
	if _, err := firstOf(ask, short, "sessions", "sessions"); err != nil {
		return nil, err
	}
	items, err := ask("catalog", long)
	if err != nil {
		return nil, err
	}
	suggested, err := firstOf(ask, short, "suggest", "popular", "editors")
	if err != nil {
		suggested = []string{fmt.Sprint("warning: no suggestions: ", err)}
	}
	_, _ = ask("metrics", short)
	if !fixed && items[1] != "by prices" && items[2] != "by stock" && suggested[0] != "by suggest" {
		items = items[1:]
	}
	return append(items, suggested...), nil
}
