package main

import "runtime/debug"

// version is what Go recorded of the source: its tag, or else its commit, and whether it had changes.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "unknown"
}
