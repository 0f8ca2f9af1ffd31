package main

import (
	"os"
	"sync"
	"time"
)

type account struct {
	mu   sync.Mutex
	name string
}

func transfer(from, to *account, both *sync.WaitGroup, done chan bool) {
	from.mu.Lock() // takes its own
	both.Done()
	both.Wait()
	to.mu.Lock() // waits for the other's
	done <- true
}

// rereads takes a read lock again behind a writer, among many idle workers. Nothing else runs, so Go notices.
func rereads() {
	jobs := make(chan int)
	for range 1200 {
		go func() { <-jobs }()
	}
	table := new(sync.RWMutex)
	table.RLock() // reads first
	go func() { table.Lock() }()
	for table.TryRLock() {
		table.RUnlock()
		time.Sleep(time.Millisecond)
	}
	table.RLock() // reads again
}

func main() {
	if os.Args[1] == "rereads" {
		rereads()
	}
	go func() {
		for range time.Tick(300 * time.Millisecond) {
		}
	}()
	ann, bob, done := &account{name: "ann"}, &account{name: "bob"}, make(chan bool)
	var both sync.WaitGroup
	both.Add(2)
	go transfer(ann, bob, &both, done) // starts the first
	go transfer(bob, ann, &both, done)
	<-done // waits for either
}
