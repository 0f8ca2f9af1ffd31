package main

import (
	"fmt"
	"runtime"
	"time"
)

//go:noinline
func deep(n int) int {
	var room [512]int
	if n == 0 {
		return room[0] // deepest
	}
	return deep(n-1) + room[n]
}

//go:noinline
func leave(id int) {
	if id == 2 {
		runtime.Goexit()
	}
}

//go:noinline
func work(id int, done chan int) {
	fmt.Println("start", id)                         // starts
	sum := deep(50 * id)                             // moves the stack
	time.Sleep(time.Duration(id) * time.Millisecond) // lets the others by
	done <- sum + id                                 // blocks
	leave(id)                                        // leaves
}

func main() {
	done := make(chan int)
	for id := 1; id <= 3; id++ {
		go work(id, done)
	}
	fmt.Println(<-done + <-done + <-done)
	time.Sleep(50 * time.Millisecond)
}
