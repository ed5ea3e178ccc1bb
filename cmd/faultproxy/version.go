package main

import "runtime/debug"

// release is set at link time in a release build.
var release string

// version is the release, or else what Go recorded of the source that it built.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}
