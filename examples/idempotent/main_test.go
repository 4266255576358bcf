package main

func Example() {
	main()
	// Output:
	// writing the greeting
	// first run: succeeded
	// second run: skipped
}
