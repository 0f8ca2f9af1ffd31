//go:build ignore

// Signing out forgets the user, but the cart is still checked out.
package main

import "fmt"

type user struct {
	name   string
	credit int
}

type cart struct {
	owner *user
	total int
}

func signOut(c *cart) {
	c.owner = nil
}

func checkout(c *cart) int {
	return c.owner.credit - c.total
}

func main() {
	c := &cart{owner: &user{name: "guest", credit: 50}, total: 20}
	fmt.Println(checkout(c))
	signOut(c)
	fmt.Println(checkout(c))
}
