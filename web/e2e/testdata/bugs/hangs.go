package main

import (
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

func main() {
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
