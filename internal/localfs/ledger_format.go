package localfs

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"strings"

	"github.com/junban/junban/internal/output"
	"github.com/junban/junban/internal/record"
)

// A ledger is a header, and then frames, of which the last for each key counts.
//
//	header: "junban ledger 1\n", 8 random bytes that are new at each rewrite
//	frame:  the payload's length, a CRC of that length, a CRC of the payload, the payload
//	payload: the key's length as a varint, the key, the value
//
// The length has a CRC of its own so that damage there does not pass for a frame that a kill cut short.
const (
	ledgerPrefix = "junban ledger "
	ledgerMagic  = ledgerPrefix + "1\n"
	headerSize   = len(ledgerMagic) + 8
	frameHead    = 12
	sectorSize   = 512
)

// A key is an output's name, or starts with one of these.
const (
	digestKey = "\x00" // then a large file's place; the value is its stamp and digest
	namedKey  = "\x01" // then the name of a target that is not local
)

// NamedKey returns the key for the record of a target that is not local.
func NamedKey(name string) string { return namedKey + name }

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	errDamaged = errors.New("damaged")
)

func newHeader() []byte {
	header := append(make([]byte, 0, headerSize), ledgerMagic...)[:headerSize]
	rand.Read(header[len(ledgerMagic):])
	return header
}

// checkHeader reports whether data starts with a whole header.
func checkHeader(data []byte) (whole bool, err error) {
	switch n := min(len(data), len(ledgerMagic)); {
	case string(data[:n]) == ledgerMagic[:n]:
		return len(data) >= headerSize, nil
	case allZero(data):
		return false, nil
	case bytes.HasPrefix(data, []byte(ledgerPrefix)) && data[len(ledgerPrefix)] >= '1' && data[len(ledgerPrefix)] <= '9':
		return false, record.ErrNewer
	}
	return false, errDamaged
}

func appendFrame(b []byte, key, value string) []byte {
	start := len(b)
	b = append(b, make([]byte, frameHead)...)
	b = append(append(binary.AppendUvarint(b, uint64(len(key))), key...), value...)
	head, payload := b[start:], b[start+frameHead:]
	binary.LittleEndian.PutUint32(head, uint32(len(payload)))
	binary.LittleEndian.PutUint32(head[4:], crc32.Checksum(head[:4], castagnoli))
	binary.LittleEndian.PutUint32(head[8:], crc32.Checksum(payload, castagnoli))
	return b
}

// readFrames visits the whole frames in data, which starts at an offset in its
// file, and returns where they end. What follows was cut short, or is damage.
func readFrames(data []byte, offset int64, visit func(start, keySize, valueSize int)) (end int, err error) {
	for len(data)-end >= frameHead {
		head, size := data[end:end+frameHead], frameHead
		if crc32.Checksum(head[:4], castagnoli) == binary.LittleEndian.Uint32(head[4:]) {
			length := int64(binary.LittleEndian.Uint32(head))
			if length > int64(len(data)-end-frameHead) {
				break
			}
			size += int(length)
			payload := data[end+frameHead : end+size]
			keySize, n := binary.Uvarint(payload)
			if crc32.Checksum(payload, castagnoli) == binary.LittleEndian.Uint32(head[8:]) && n > 0 && keySize <= uint64(len(payload)-n) {
				visit(end+frameHead+n, int(keySize), len(payload)-n-int(keySize))
				end += size
				continue
			}
		}
		// After a power cut, the sectors that were not written read as zeros.
		lastSector := int((offset+int64(end+size)-1)/sectorSize*sectorSize - offset)
		if allZero(data[max(end, lastSector):]) {
			break
		}
		return end, errDamaged
	}
	return end, nil
}

// countFrames takes the lengths on trust, so it is only a guess.
func countFrames(text string) (n int) {
	for at := int64(0); at+frameHead <= int64(len(text)); n++ {
		length := binary.LittleEndian.Uint32([]byte(text[at : at+4]))
		if at += frameHead + int64(length); length == 0 {
			break
		}
	}
	return n
}

func allZero(data []byte) bool { return len(bytes.TrimLeft(data, "\x00")) == 0 }

func digestChange(place string, stamp record.Stamp, digest record.Digest) output.Change {
	return output.Change{Key: digestKey + place, Record: string(binary.LittleEndian.AppendUint64(digest[:], uint64(stamp)))}
}

func parseDigest(key, value string) (stamp record.Stamp, digest record.Digest, ok bool) {
	if !strings.HasPrefix(key, digestKey) || len(value) != len(digest)+8 {
		return 0, digest, false
	}
	copy(digest[:], value)
	return record.Stamp(binary.LittleEndian.Uint64([]byte(value[len(digest):]))), digest, true
}
