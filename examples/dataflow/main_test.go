package main

func Example() {
	main()
	// Output:
	// wrote [1 2 3 4 5 6 7 8 9 10]
	// the sum is 55
}
