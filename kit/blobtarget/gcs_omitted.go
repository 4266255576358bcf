//go:build junban_nogcs

package blobtarget

import "gocloud.dev/blob"

// The tag keeps Google's library out of a program that has no bucket there.
func asGCS(*blob.Bucket) service { return nil }
