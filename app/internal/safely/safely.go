// Package safely keeps a panic in a goroutine or a timer from ending the service.
//
// The panic is logged and the work's deferred calls run, so whatever others wait
// for belongs in one of those. Packages that cannot import this one defer fault.Recover.
package safely

import "github.com/rrscope/rrscope/app/fault"

// Go runs work in a goroutine.
func Go(work func()) { go Func(work)() }

// Func wraps work for an AfterFunc or a WaitGroup.
func Func(work func()) func() {
	return func() {
		defer fault.Recover(nil)
		work()
	}
}

// Do runs work, and returns its panic as an error.
func Do(work func() error) (err error) {
	defer fault.Recover(&err)
	return work()
}

// Task wraps work for an errgroup, which gets its panic as an error.
func Task(work func() error) func() error {
	return func() error { return Do(work) }
}
