//go:build !unix

package folder

import "os"

func heldElsewhere(*os.File) bool { return false }
