package runner

func openFileLimit() int { return plentyOfFiles }
