package checker

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/history/jepsen"
	"github.com/zabotage/zabotage/internal/testenv"
)

func judgeEDN(t *testing.T, text []byte, initial string) Report {
	h, err := jepsen.Read(bytes.NewReader(text), initial)
	require.NoError(t, err)
	return JudgeRegisters(h)
}

// These are Knossos's own test histories, by Kyle Kingsbury and contributors.
func TestKnossosHistoriesGetTheirKnownVerdicts(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(testenv.Shared(t, "jepsen-histories"), "*", "*.edn"))
	require.NoError(t, err)
	require.Len(t, files, 120)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		want := map[string]Verdict{"good": Valid, "bad": Invalid}[filepath.Base(filepath.Dir(file))]
		assert.Equal(t, want, judgeEDN(t, text, "0").Verdict, file)
	}
}

func TestExportedRegistersKeepTheirVerdict(t *testing.T) {
	for stale, want := range map[bool]Verdict{false: Valid, true: Invalid} {
		a, b := begin(history.StrictSync)
		a.do(swap("/a", "1", 0))
		if stale {
			b.freeze()
		}
		a.do(set("/a", "2"))
		a.send(set("/a", "3"))
		b.do(syncUp)
		b.do(get("/a"))
		var text bytes.Buffer
		require.NoError(t, jepsen.Write(&text, Registers(a.history())))
		assert.Contains(t, text.String(), `:f :cas, :value ["/a" ["0" "1"]]`)

		report := judgeEDN(t, text.Bytes(), "nil")
		require.Equal(t, want, report.Verdict)
		if stale {
			assert.Subset(t, strings.Split(report.Violations[0].Message, "\n"), []string{`line 3: :cas ["0" "1"]`, `line 5: :write "2"`, `line 8: :read "1"`})
		} else {
			assert.Equal(t, Unknown, judgeEDN(t, text.Bytes()[:text.Len()-5], "nil").Verdict)
		}
	}
}
