// Branches and calls in Go.
package main

import (
	"errors"
	"sort"
)

type cart struct {
	items []int
	total int
}

func deep(n int) int {
	var pad [256]int
	if n == 0 {
		return pad[0]
	}
	return deep(n-1) + 1
}

func price(item int) (int, error) {
	if item < 0 {
		return 0, errors.New("negative")
	}
	return item * 2, nil
}

func checkout(c *cart) int {
	grown := deep(40) // which moves the stack
	for i, item := range c.items {
		cost, err := price(item)
		if err != nil {
			return -1
		}
		c.items[i] = cost
		c.total += cost
	}
	sort.Slice(c.items, func(a, b int) bool { return c.items[a] < c.items[b] })
	if c.total > 1000 {
		println("bulk")
	}
	return c.total + grown
}

func main() {
	println(checkout(&cart{items: []int{40, 30}}))
}
