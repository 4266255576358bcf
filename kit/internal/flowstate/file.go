package flowstate

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"
)

// The errors of ReadJSON, beside those of the file system.
var (
	ErrDamaged = errors.New("damaged")
	ErrTooNew  = errors.New("use a newer Junban")
)

// writeFile is all or nothing, and lasts through a power cut.
func writeFile(path string, data []byte) error {
	if err := atomicwriter.WriteFile(path, data, FileMode); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync() // not every system can flush a directory
		dir.Close()
	}
	return nil
}

// WriteJSON replaces a file of the state with value, all or nothing.
func WriteJSON(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return writeFile(path, data)
}

// ReadJSON reads an object whose "version" is at most newest.
func ReadJSON(path string, newest int, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var header struct{ Version int }
	if err := json.Unmarshal(data, &header); err == nil && header.Version > newest {
		return tooNew(path, header.Version, newest)
	}
	if json.Unmarshal(data, into) != nil {
		return ErrDamaged
	}
	return nil
}

func tooNew(path string, version, newest int) error {
	return fmt.Errorf("%s has format version %d, and this program reads version %d; %w", path, version, newest, ErrTooNew)
}
