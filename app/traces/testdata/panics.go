package main

func main() {
	done := make(chan int)
	go func() { done <- 3 }()
	println([]int{1}[<-done])
}
