package parallel

func openFileLimit() int { return 1 << 20 }
