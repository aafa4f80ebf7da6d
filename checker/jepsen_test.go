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

func TestRegisterHistoriesAsPeopleHaveThem(t *testing.T) {
	judge := func(file string, strict bool) Report {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		h, err := jepsen.Options{Format: jepsen.Format(filepath.Ext(file)[1:]), Strict: strict}.Read(bytes.NewReader(text))
		require.NoError(t, err, file)
		return JudgeRegisters(h)
	}
	files, err := filepath.Glob("testdata/jepsen/*.*.*")
	require.NoError(t, err)
	require.Len(t, files, 8)
	for _, file := range files {
		assert.EqualValues(t, strings.Split(file, ".")[1], judge(file, false).Verdict, file)
	}
	assert.Contains(t, judge("testdata/jepsen/stale-read-after-timeouts.invalid.edn", false).Checks[0].Covered, "Porcupine 0")
	assert.Equal(t, Valid, judge("testdata/jepsen/nil-after-a-write.edn", false).Verdict)
	assert.Equal(t, Invalid, judge("testdata/jepsen/nil-after-a-write.edn", true).Verdict)
}
