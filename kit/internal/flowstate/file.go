package flowstate

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"
)

var errDamaged = errors.New("damaged")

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

// readJSON reads an object whose "version" is at most newest.
func readJSON(path string, newest int, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var header struct{ Version int }
	if err := json.Unmarshal(data, &header); err == nil && header.Version > newest {
		return tooNew(path, header.Version, newest)
	}
	if json.Unmarshal(data, into) != nil {
		return errDamaged
	}
	return nil
}

func tooNew(path string, version, newest int) error {
	return fmt.Errorf("%s has format version %d, and this program reads version %d; use a newer Junban", path, version, newest)
}
