//go:build !linux

package localfs

import (
	"errors"
	"io"
	"os"
)

// readNames visits a directory's entries, and reports whether it saw them all within the limit.
func readNames(file *os.File, limit int, visit func(name []byte, regular bool)) bool {
	for limit >= 0 {
		entries, err := file.ReadDir(256)
		for _, entry := range entries {
			visit([]byte(entry.Name()), entry.Type().IsRegular())
		}
		if limit -= len(entries); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
	return false
}
