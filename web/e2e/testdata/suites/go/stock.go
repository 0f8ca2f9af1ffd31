// Package stock has a suite with one failing test of each kind.
package stock

import "strconv"

type item struct{ qty int }

func parseQty(text string) int {
	n, _ := strconv.ParseInt(text, 0, 64)
	return int(n)
}

func load(name, qty string) map[string]*item {
	return map[string]*item{name: {qty: parseQty(qty)}}
}

func half(n int) int { return n / 2 }

func greeting() string { return "hullo" }
