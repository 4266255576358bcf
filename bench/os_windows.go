package main

import "os"

// The benchmarks are for Unix; this only lets the module be vetted for Windows.

func peakMemory(*os.ProcessState) int64 { return 0 }

func settleDisk() {}
