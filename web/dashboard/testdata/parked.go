// A goroutine waits while the main one panics.
package main

func wait(ticket int, ready chan bool) {
	ready <- true
	<-ready
	println(ticket)
}

func main() {
	ready := make(chan bool)
	go wait(77, ready)
	<-ready
	var counts map[string]int
	counts["a"] = 1
}
