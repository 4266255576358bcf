package main

func Example() {
	main()
	// Unordered output:
	// D runs
	// B runs
	// C runs
	// A runs
}
