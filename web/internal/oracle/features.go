// Package oracle generates C and C++ programs that write down their own calls and writes,
// and checks the service's answers about a recording against what the program wrote.
package oracle

import (
	"fmt"
	"slices"
	"strings"
)

// Feature is something that a generated program may do. Any program may have plain calls,
// loops, and writes of new, copied, constant and unchanged values.
type Feature string

// The features.
const (
	Optimised    Feature = "optimised" // -O2
	Clang        Feature = "clang"
	Threads      Feature = "threads"
	Signals      Feature = "signals" // raised by the thread that handles them
	Timers       Feature = "timers"  // signals that arrive at any instruction
	Exceptions   Feature = "exceptions"
	Longjmp      Feature = "longjmp"
	Recursion    Feature = "recursion"
	LoopFirst    Feature = "loop-first" // a function whose first statement is a loop
	TailCalls    Feature = "tail-calls"
	Inlining     Feature = "inlining"
	LibraryCalls Feature = "library-calls" // of a function that the loader chooses for the processor
	Copies       Feature = "copies"        // memset, memcpy and memmove
	LargeCopies  Feature = "large-copies"  // long enough for a rep instruction
	KernelWrites Feature = "kernel-writes"
)

// All lists every feature.
var All = []Feature{
	Optimised, Clang, Threads, Signals, Timers, Exceptions, Longjmp, Recursion,
	LoopFirst, TailCalls, Inlining, LibraryCalls, Copies, LargeCopies, KernelWrites,
}

// ParseFeatures reads "all", "none", or names joined by commas.
func ParseFeatures(text string) (features []Feature, err error) {
	for name := range strings.SplitSeq(strings.ToLower(text), ",") {
		switch feature := Feature(strings.TrimSpace(name)); {
		case feature == "all":
			features = append(features, All...)
		case slices.Contains(All, feature):
			features = append(features, feature)
		case feature != "none":
			return nil, fmt.Errorf("there is no feature %q: choose from all, none and %v", name, All)
		}
	}
	return features, nil
}
