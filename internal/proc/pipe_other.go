//go:build !linux

package proc

import "os"

func outputPipe() (reader func() *os.File, w *os.File, err error) {
	r, w, err := os.Pipe()
	return func() *os.File { return r }, w, err
}
