package flowstate

import (
	"errors"
	"io/fs"
	"path/filepath"
)

const (
	itemsDir     = "items"
	itemsVersion = 1
)

// ItemOutputs holds the paths of the outputs of a job's items, by item.
type ItemOutputs map[string][]string

type storedItems struct {
	Version int         `json:"version"`
	Items   ItemOutputs `json:"items"`
}

// Items returns what SaveItems stored under a key. A damaged list is empty, which leaves every file where it is.
func (f Flow) Items(key string) (ItemOutputs, error) {
	var stored storedItems
	switch err := ReadJSON(f.Path(itemsDir, key+".json"), itemsVersion, &stored); {
	case err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, ErrDamaged):
		return nil, err
	case err != nil || stored.Items == nil:
		return ItemOutputs{}, nil
	}
	return stored.Items, nil
}

// SaveItems stores a list, for which the flow's lock must be held.
func (f Flow) SaveItems(key string, items ItemOutputs) error {
	return f.WriteJSON(filepath.Join(itemsDir, key+".json"), storedItems{itemsVersion, items})
}
