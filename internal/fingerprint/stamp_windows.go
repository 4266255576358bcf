package fingerprint

import (
	"fmt"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// stamp returns text that changes with any edit of a file, and the time of the
// last. It has the change time, which tools that restore the mtime leave alone.
func stamp(file *os.File) (string, time.Time) {
	var basic struct { // FILE_BASIC_INFO
		created, accessed, written, changed windows.Filetime
		_                                   uint64
	}
	var id windows.ByHandleFileInformation
	handle := windows.Handle(file.Fd())
	if windows.GetFileInformationByHandle(handle, &id) != nil ||
		windows.GetFileInformationByHandleEx(handle, windows.FileBasicInfo, (*byte)(unsafe.Pointer(&basic)), uint32(unsafe.Sizeof(basic))) != nil ||
		basic.changed == (windows.Filetime{}) { // FAT keeps none
		return "", time.Time{}
	}
	text := fmt.Sprint(id.FileIndexHigh, id.FileIndexLow, id.FileSizeHigh, id.FileSizeLow, basic.written, basic.changed)
	return text, time.Unix(0, basic.changed.Nanoseconds())
}
