package checks

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// whereLost says, of the lost writes, whether they are gone or only some servers lack them.
func (d *Durability) whereLost() string {
	kept, lacking := 0, map[int]bool{}
	for i := 0; i < len(d.losses) && d.ended; i++ {
		l, held := &d.losses[i], false
		for _, k := range d.walks {
			switch e, known := k.entry(l.path); {
			case !known:
			case l.heldIn(e):
				held = true
			default:
				lacking[k.server] = true
			}
		}
		if held {
			kept++
		}
	}
	be := func(count int) string { return english.PluralWord(count, "is", "are") }
	switch gone := d.Lost - kept; {
	case kept == 0:
		return be(gone) + " gone"
	case gone > 0:
		return fmt.Sprintf("are lost: %s %s gone, and %s %s still on some server", humanize.Comma(int64(gone)), be(gone), humanize.Comma(int64(kept)), be(kept))
	case len(lacking) == 0:
		return english.PluralWord(kept, "was", "were") + " missing for a time, and then came back"
	}
	var nodes []string
	for _, node := range slices.Sorted(maps.Keys(lacking)) {
		nodes = append(nodes, strconv.Itoa(node))
	}
	return fmt.Sprintf("%s missing from %s %s, and still on another server", be(kept), english.PluralWord(len(nodes), "node", ""), english.WordSeries(nodes, "and"))
}

// heldIn reports whether a final read shows a lost write. A later version does too, unless another write is
// known to have taken its place: then only data that tells the two apart will do.
func (l *loss) heldIn(final entry) bool {
	switch {
	case l.fact.absent:
		return final.absent && !l.audit.write
	case l.audit.write && (final.version != l.fact.version || len(l.fact.data) == 0 || bytes.Equal(l.fact.data, l.audit.data)):
		return false
	}
	return !contradicts(final, l.fact)
}
