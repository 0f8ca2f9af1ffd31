package main

import (
	"fmt"
	"os"
)

func twice(x int) int {
	return x + 2
}

func half(x float64) float64 {
	return x / 4
}

func main() {
	n := twice(len(os.Args) + 1233)
	h := half(float64(len(os.Args)))
	small := twice(len(os.Args) + 4)
	fmt.Printf("n=%6d\n", n)
	fmt.Println("h =", h)
	line := fmt.Sprintf("text: %v", n)
	fmt.Println(line)
	fmt.Println("small", small)
	product := small * len(os.Args)
	fmt.Println("product", product)
}
