package claim

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// scan visits a directory's entries, and reports whether it saw them all
// within the limit.
func scan(dir string, limit int, visit func(name []byte, kind fs.FileMode)) bool {
	file, err := os.Open(dir)
	if err != nil {
		return false
	}
	defer file.Close()
	var name []byte
	for limit >= 0 {
		entries, err := file.ReadDir(256)
		for _, entry := range entries {
			name = append(name[:0], entry.Name()...)
			visit(name, entry.Type())
		}
		if limit -= len(entries); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
	return false
}
