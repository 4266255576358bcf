package main

func Example() {
	main()
	// Output:
	// first run: counted [one.txt two.txt], 5 words
	// nothing changed: counted [], 5 words
	// a chapter edited: counted [two.txt], 7 words
	// a chapter added: counted [three.txt], 8 words
}
