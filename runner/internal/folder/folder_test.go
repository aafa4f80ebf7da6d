package folder

import (
	"cmp"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/history"
)

func TestALongHistoryIsCompressedAndReadableAtEveryMoment(t *testing.T) {
	dir := t.TempDir()
	file, err := CreateHistory(dir, func(err error) { t.Error(err) })
	require.NoError(t, err)
	file.room = 20_000
	w := history.NewWriter(file, history.Header{Nodes: 1})
	for written := 1; written <= 600; written++ {
		w.Add(history.Record{Type: history.NoteRecord, At: time.Duration(written), Note: &history.Note{Kind: "count", Number: int64(written)}})
		if written%100 == 0 { // the harness could be killed here
			require.NoError(t, w.Flush())
			h, err := history.ReadFile(FindHistory(dir))
			require.NoError(t, err)
			require.Len(t, h.Notes, written)
			require.Positive(t, h.CutAt)
		}
	}
	w.Add(history.Record{Type: history.EndRecord, At: time.Second, Complete: true})
	require.NoError(t, cmp.Or(w.Flush(), file.Close()))
	assert.NoFileExists(t, filepath.Join(dir, HistoryFile))
	h, err := history.ReadFile(filepath.Join(dir, HistoryFile+".zst"))
	require.NoError(t, err)
	assert.True(t, h.Complete)
}

func TestLogsComeBackAsTheyWereAppended(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, AppendLog(dir, 2, []cluster.LogLine{{At: 1500 * time.Millisecond, Text: "panic: x\n\tmain.go:1"}}))
	require.NoError(t, AppendLog(dir, 2, []cluster.LogLine{{At: 5000 * time.Second, Text: "1.000000 again"}}))
	var lines []string
	for node, line := range ReadLogs(dir, 3) {
		lines = append(lines, fmt.Sprintf("%d %v %s", node, line.At, line.Text))
	}
	assert.Equal(t, []string{"2 1.5s panic: x", "2 1.5s \tmain.go:1", "2 1h23m20s 1.000000 again"}, lines)
}
