package runners

import (
	"regexp"
	"strings"
)

var (
	// go prints this because of a flag that the user did not give.
	workLine = regexp.MustCompile(`(?m)^WORK=` + BuildMountPoint + `/.*\n`)
	// The first line of an error from gcc, clang, a linker, rustc, cargo, go or cmake.
	firstError = regexp.MustCompile(`(?mi)^(.*: (fatal )?error\b|.*: undefined reference to |error(\[\w+\])?: |# \S+|CMake Error|go: )`)
	// What cargo and go say when they would have to download.
	needsNetwork = regexp.MustCompile(`GOPROXY=off|--offline|offline mode|Read-only file system|read-only file system`)
)

// Clean takes out of a native command's output what it printed only for rrscope.
func Clean(output string) string { return workLine.ReplaceAllString(output, "") }

// Complaint returns at most size bytes of a failed build's output: from its first error on, or else its end.
func Complaint(output string, size int) string {
	start := max(0, len(output)-size)
	if found := firstError.FindStringIndex(output); found != nil {
		start = min(start, found[0])
	}
	return strings.TrimSpace(strings.ToValidUTF8(output[start:min(len(output), start+size)], ""))
}

// NeedsDownload reports whether a build failed for a dependency that the host has not fetched.
func NeedsDownload(output string) bool { return needsNetwork.MatchString(output) }
