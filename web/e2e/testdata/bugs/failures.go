//go:build ignore

// Panics in the way that its argument names.
package main

import "os"

type index struct{ byName map[string]int }

func pick(sizes []int, at int) int {
	return sizes[at]
}

func (x *index) add(name string) {
	x.byName[name] = 1
}

func main() {
	sizes := []int{1, 2, 3}
	wanted := len(os.Args) * 2
	done := make(chan int)
	switch os.Args[1] {
	case "index":
		pick(sizes, wanted)
	case "map":
		x := &index{}
		x.add("first")
	case "goroutine":
		go func() { done <- pick(sizes, wanted) }()
	}
	<-done
}
