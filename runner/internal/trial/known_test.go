package trial

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/zabotage/zabotage/history"
)

func TestAKnownVersionCoversThoseUnderIt(t *testing.T) {
	for version, covered := range map[string]bool{"3.8": true, "3.8.6": true, "3.8.0-Debian-3.8.0-11": true, "3.80.1": false, "13.8.0": false, "3.9.3": false, "3.9.3-build-3.8": false} {
		assert.Equal(t, covered, len(knownOf(version, []history.Known{{Version: "3.8"}})) == 1, version)
	}
}
