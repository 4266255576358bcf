package record

import (
	"encoding/binary"
	"errors"
	"strings"

	"github.com/junban/junban/internal/identity"
)

// The encoding is the version, the flags, and then the fields of a Record in
// order. Texts and lists follow their lengths, and hashes are little-endian.
const version = 1

// The ways in which a record cannot be read.
var (
	ErrDamaged = errors.New("the record is damaged")
	ErrNewer   = errors.New("it was written by a newer Junban; upgrade this program")
)

const kindMask = 0x0f

// Encode returns the record as it is stored.
func (r *Record) Encode() string {
	b := append(make([]byte, 0, 256), version, byte(r.Flags))
	b = appendText(b, r.Generation)
	b = binary.LittleEndian.AppendUint64(append(b, r.Digest[:]...), uint64(r.Stamp))
	b = binary.AppendUvarint(appendText(b, r.Version), uint64(len(r.Fields)))
	for _, f := range r.Fields {
		b = binary.LittleEndian.AppendUint64(appendText(b, f.Name), f.Hash)
	}
	home := r.Home
	if r.Name != "" { // so that the many records without one take no byte for it
		home += "\x00" + r.Name
	}
	b = appendInputs(appendInputs(appendInputs(appendText(b, home), r.Inputs), r.Passed), r.Needed)
	return string(appendText(b, r.Replaced))
}

func appendText(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func appendInputs(b []byte, inputs []Input) []byte {
	b = binary.AppendUvarint(b, uint64(len(inputs)))
	for _, in := range inputs {
		b = append(appendText(append(b, byte(in.Kind)|byte(in.Traits)), in.Place), in.Digest[:]...)
		if b = binary.LittleEndian.AppendUint64(b, uint64(in.Stamp)); in.Kind == Set {
			b = appendInputs(b, in.Members)
		}
	}
	return b
}

// FlagsOf returns the flags of an encoded record. One that is not understood has them all.
func FlagsOf(encoded string) Flags {
	if len(encoded) < 2 || encoded[0] != version {
		return ^Flags(0)
	}
	return Flags(encoded[1])
}

// Decode fills r, and reuses its slices. Its texts are parts of encoded.
func (r *Record) Decode(encoded string) error {
	d := decoder{rest: encoded}
	if v := d.byte(); v > version {
		return ErrNewer
	} else if v < version {
		return ErrDamaged
	}
	r.Flags, r.Generation, r.Digest, r.Stamp = Flags(d.byte()), d.text(), d.digest(), Stamp(d.word())
	r.Version, r.Fields = d.text(), r.Fields[:0]
	for n := d.length(); n > 0 && !d.short; n-- {
		r.Fields = append(r.Fields, identity.Field{Name: d.text(), Hash: d.word()})
	}
	r.Home, r.Name, _ = strings.Cut(d.text(), "\x00")
	r.Inputs, r.Passed, r.Needed = d.inputs(r.Inputs[:0], true), d.inputs(r.Passed[:0], true), d.inputs(r.Needed[:0], true)
	if r.Replaced = d.text(); d.short || d.rest != "" {
		return ErrDamaged
	}
	return nil
}

// A decoder returns zeros once it has run short.
type decoder struct {
	rest  string
	short bool
}

func (d *decoder) take(n int) (text string) {
	if n > len(d.rest) {
		d.rest, d.short = "", true
		return ""
	}
	text, d.rest = d.rest[:n], d.rest[n:]
	return text
}

func (d *decoder) byte() byte {
	if text := d.take(1); text != "" {
		return text[0]
	}
	return 0
}

func (d *decoder) word() uint64 {
	var b [8]byte
	copy(b[:], d.take(len(b)))
	return binary.LittleEndian.Uint64(b[:])
}

func (d *decoder) digest() (digest Digest) {
	copy(digest[:], d.take(len(digest)))
	return digest
}

func (d *decoder) length() (n int) {
	for shift := 0; shift < 28; shift += 7 {
		b := d.byte()
		if n |= int(b&0x7f) << shift; b < 0x80 {
			return n
		}
	}
	return n | int(d.byte()&7)<<28
}

func (d *decoder) text() string { return d.take(d.length()) }

func (d *decoder) inputs(inputs []Input, outermost bool) []Input {
	for n := d.length(); n > 0 && !d.short; n-- {
		head := d.byte()
		in := Input{Kind: Kind(head & kindMask), Traits: Traits(head &^ kindMask)}
		in.Place, in.Digest, in.Stamp = d.text(), d.digest(), Stamp(d.word())
		switch {
		case in.Kind == Set && outermost:
			in.Members = d.inputs(nil, false)
		case in.Kind > Value || in.Kind == Set && d.length() > 0:
			d.short = true
		}
		inputs = append(inputs, in)
	}
	return inputs
}
