package folder

import (
	"bufio"
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/report"
)

func logPath(dir string, node int) string {
	return filepath.Join(dir, Logs, fmt.Sprintf("node-%d.log", node))
}

// AppendLog adds lines to a node's log.
func AppendLog(dir string, node int, lines []cluster.LogLine) error {
	if err := os.MkdirAll(filepath.Join(dir, Logs), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(logPath(dir, node), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	for _, line := range lines {
		fmt.Fprintf(w, "%10.6f %s\n", line.At.Seconds(), strings.TrimRight(line.Text, "\n"))
	}
	return cmp.Or(w.Flush(), file.Close())
}

var stampedLine = regexp.MustCompile(`^ *(\d+\.\d{6}) `)

// ReadLogs yields what there is of the nodes' logs. A line without a time continues the one before it.
func ReadLogs(dir string, nodes int) report.Logs {
	return func(yield func(int, cluster.LogLine) bool) {
		for node := 1; node <= nodes; node++ {
			if !readLog(dir, node, yield) {
				return
			}
		}
	}
}

func readLog(dir string, node int, yield func(int, cluster.LogLine) bool) (more bool) {
	file, err := os.Open(logPath(dir, node))
	if err != nil {
		return true
	}
	defer file.Close()
	var at time.Duration
	lines := bufio.NewScanner(file)
	for lines.Buffer(nil, math.MaxInt); lines.Scan(); {
		text := lines.Text()
		if stamp := stampedLine.FindStringSubmatch(text); stamp != nil {
			at, _ = time.ParseDuration(stamp[1] + "s")
			text = text[len(stamp[0]):]
		}
		if !yield(node, cluster.LogLine{At: at, Text: text}) {
			return false
		}
	}
	return true
}
