package main

import (
	"errors"
	"fmt"
	"io/fs"
	"time"
)

type Base struct{ ID int }

type Item struct {
	Base
	Name string
	Qty  int
	Tags []string
}

type point struct{ x, y int }

type row struct{ cells [20]int }

var total = 12

func stock(m map[string]*Item, name string, err error) {
	m[name] = &Item{Base{len(m)}, name, len(name), []string{"steel", "m4"}} // stocking
}

// deep needs more stack than a goroutine starts with, so the runtime moves it.
func deep(n int) int {
	var room [512]int
	if n == 0 {
		return room[0]
	}
	return deep(n-1) + room[n]
}

func moves() int {
	level := total + 1 // before the move
	deep(40)
	level += 100 // between the moves
	deep(400)
	level += 1000 // after the moves
	return level  // moved
}

func main() {
	m := map[string]*Item{}
	stock(m, "nut", nil)
	stock(m, "bolt", fs.ErrClosed)
	squares := map[int]int{}
	for i := range 3000 {
		squares[i] = i * i
	}
	grid := map[point]string{{1, 2}: "x"}
	var empty map[string]int
	err := fmt.Errorf("loading: %w", errors.New("boom"))
	var path error = &fs.PathError{Op: "open", Path: "/x", Err: fs.ErrExist}
	var none error
	things := []any{m["nut"], 7, "text", point{3, 4}, []int{1}}
	ch := make(chan int, 3)
	ch <- 6
	ch <- 7
	<-ch
	ch <- 8
	escaped := 5
	keep := &escaped
	done := make(chan int)
	go func() { done <- moves() + *keep }()
	<-done
	raw, wide, mover := []byte("bytes"), map[string]row{"w": {[20]int{19: 9}}}, moves
	when, pause := time.Unix(1700000000, 5e8), 1500*time.Millisecond
	fmt.Println(raw, wide, mover != nil, when.Unix(), pause)
	fmt.Println(len(squares), grid, empty, err, path, none, things, len(ch), keep) // ready
}
