package disk

import (
	"fmt"
	"path"
)

const keepText = "While this file exists, zabd removes no log or snapshot of the generation that it names.\n"

func keepName(generation uint32) string { return fmt.Sprintf("keep.%08x", generation) }

// Keep spares the present log and snapshots from the next Install, though they
// will no longer count. It leaves a marker file, without which they go at the next Open.
func (d *Disk) Keep() error {
	return d.afterSync(func() error {
		return publishBytes(d.options.FS, path.Join(d.options.DataDir, keepName(d.log.name.generation)), []byte(keepText))
	})
}
