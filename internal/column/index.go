package column

// An Index finds numbered things by a hash. It holds no keys and no pointers, so
// it is a fraction of a map's size, and the collector does not look into it.
type Index struct {
	slots []slot
	used  int
}

type slot struct {
	hash   uint32
	number int32 // plus one
}

// Reset empties the index, with room for n things.
func (x *Index) Reset(n int) {
	x.slots, x.used = x.slots[:0], 0
	x.Reserve(n)
}

// Reserve makes room for n things more.
func (x *Index) Reserve(n int) {
	if n += x.used; 3*n <= 2*len(x.slots) {
		return
	}
	size, old := 2, x.slots
	for 2*size < 3*n {
		size *= 2
	}
	if len(old) == 0 && size <= cap(old) {
		x.slots = old[:size]
		clear(x.slots)
		return
	}
	x.slots, x.used = Make[slot](size), 0
	for _, s := range old {
		if s.number != 0 {
			x.Set(uint64(s.hash), s.number-1, func(int32) bool { return false })
		}
	}
}

// Find returns the thing with a hash that is the one wanted, or -1.
func (x *Index) Find(hash uint64, wanted func(number int32) bool) int32 {
	if x.used == 0 {
		return -1
	}
	return x.search(uint32(hash), wanted).number - 1
}

// Set adds a thing, in place of the one that is the same if there is one.
func (x *Index) Set(hash uint64, number int32, same func(number int32) bool) {
	x.Reserve(1)
	s := x.search(uint32(hash), same)
	if s.number == 0 {
		x.used++
	}
	*s = slot{uint32(hash), number + 1}
}

func (x *Index) search(hash uint32, wanted func(int32) bool) *slot {
	for at, mask := hash, uint32(len(x.slots)-1); ; at++ {
		if s := &x.slots[at&mask]; s.number == 0 || s.hash == hash && wanted(s.number-1) {
			return s
		}
	}
}

// All yields the things, in the order of their hashes.
func (x *Index) All(yield func(number int32) bool) {
	for _, s := range x.slots {
		if s.number != 0 && !yield(s.number-1) {
			return
		}
	}
}
