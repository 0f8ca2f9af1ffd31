package main

import "fmt"

func main() {
	sums := make(chan int)
	for n := range 4 {
		go func() {
			sum := 0
			for i := range 1_000_000 {
				sum += i % (n + 2)
			}
			sums <- sum
		}()
	}
	fmt.Println(<-sums + <-sums + <-sums + <-sums)
}
