//go:build !linux

package localfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// readNames visits a directory's entries, and reports whether it saw them all within the limit.
func readNames(file *os.File, limit int, visit func(name []byte, kind fs.FileMode)) bool {
	for limit >= 0 {
		entries, err := file.ReadDir(256)
		for _, entry := range entries {
			visit([]byte(entry.Name()), entry.Type())
		}
		if limit -= len(entries); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
	return false
}
