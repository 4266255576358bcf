package localfs

import (
	"hash/maphash"
	"slices"

	"github.com/junban/junban/internal/column"
)

var seed = maphash.MakeSeed()

// A table is the last value of each key in a ledger, as places in the text that was read.
type table struct {
	texts  []string
	frames []frame
	index  column.Index
}

type frame struct {
	text               int32
	keySize, valueSize uint32
	start              int
}

func (t *table) at(i int32) (key, value string) {
	f := t.frames[i]
	rest := t.texts[f.text][f.start:]
	return rest[:f.keySize], rest[f.keySize:][:f.valueSize]
}

func (t *table) hasKey(key string) func(int32) bool {
	return func(i int32) bool { other, _ := t.at(i); return other == key }
}

func (t *table) get(key string) (value string) {
	if i := t.index.Find(maphash.String(seed, key), t.hasKey(key)); i >= 0 {
		_, value = t.at(i)
	}
	return value
}

// addText is followed by an add for each frame in the text.
func (t *table) addText(text string) {
	expected := countFrames(text)
	t.texts, t.frames = append(t.texts, text), slices.Grow(t.frames, expected)
	t.index.Reserve(expected)
}

func (t *table) add(start, keySize, valueSize int) (key, value string) {
	i := int32(len(t.frames))
	t.frames = append(t.frames, frame{int32(len(t.texts) - 1), uint32(keySize), uint32(valueSize), start})
	key, value = t.at(i)
	t.index.Set(maphash.String(seed, key), i, t.hasKey(key))
	return key, value
}

func (t *table) all(yield func(key, value string) bool) {
	for i := range t.index.All {
		if !yield(t.at(i)) {
			return
		}
	}
}
