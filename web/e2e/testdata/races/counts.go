// Goroutines count in several correct ways, and in one that loses updates.
package main

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
)

var (
	guarded, handed, spun, careless int
	mu                              sync.Mutex
	spin                            int32
	swap                            = atomic.SwapInt32
	token                           = make(chan *[]int, 1)
)

func count(done *sync.WaitGroup) {
	defer done.Done()
	for range 20 {
		mu.Lock()
		seen := guarded
		runtime.Gosched()
		guarded = seen + 1
		mu.Unlock()

		list := <-token
		*list = append(*list, handed)
		runtime.Gosched()
		handed = len(*list)
		token <- list

		for swap(&spin, 1) == 1 {
			runtime.Gosched()
		}
		seen = spun
		spun = seen + 1
		seen = spun
		swap(&spin, 0)
	}
	runtime.GC()
	for range 20 {
		seen := careless // too early
		runtime.Gosched()
		careless = seen + 1 // too late
	}
}

func main() {
	var done sync.WaitGroup
	token <- new([]int)
	for range 3 {
		done.Add(1)
		go count(&done)
	}
	done.Wait()
	if total := careless; total != guarded {
		fmt.Fprintln(os.Stderr, "counted", total)
		os.Exit(1)
	}
}
