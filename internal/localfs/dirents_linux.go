package localfs

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// readNames visits a directory's entries, and reports whether it saw them all
// within the limit. Package os would allocate twice for each.
func readNames(file *os.File, limit int, visit func(name []byte, kind fs.FileMode)) bool {
	const lengthAt, typeAt, nameAt = 16, 18, 19 // in a linux_dirent64
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	size := min(bufferSize, 512+32*limit)
	for limit >= 0 {
		n, err := unix.Getdents(int(file.Fd()), buffer[:size])
		if err != nil || n == 0 {
			return err == nil
		}
		for rest := buffer[:n]; len(rest) > 0; limit-- {
			length := binary.NativeEndian.Uint16(rest[lengthAt:])
			name := rest[nameAt:length]
			visit(name[:bytes.IndexByte(name, 0)], kindOfEntry(rest[typeAt]))
			rest = rest[length:]
		}
	}
	return false
}

func kindOfEntry(entryType byte) fs.FileMode {
	switch entryType {
	case unix.DT_REG:
		return 0
	case unix.DT_DIR:
		return fs.ModeDir
	}
	return fs.ModeIrregular // or the file system does not say
}
