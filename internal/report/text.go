package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Printable spells out, as Go escapes, whatever could steer a terminal or
// reorder the text around it: control and format characters, and line breaks.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			quoted := strconv.QuoteRune(r)
			out.WriteString(quoted[1 : len(quoted)-1])
		}
	}
	return out.String()
}

// printableLines is Printable for text that may span lines, such as a stack.
func printableLines(text string) []string {
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	for i, line := range lines {
		lines[i] = Printable(strings.ReplaceAll(line, "\t", "    "))
		// GitHub Actions obeys a line of output that starts with two colons.
		if strings.HasPrefix(strings.TrimSpace(lines[i]), "::") {
			lines[i] = strings.Replace(lines[i], ":", `\x3a`, 1)
		}
	}
	return lines
}

// clip shortens text to a number of characters, and shows that it did.
func clip(text string, limit int) string {
	for offset := range text {
		if limit--; limit < 0 {
			return text[:offset] + "…"
		}
	}
	return text
}

func number(n int) string { return humanize.Comma(int64(n)) }

// count is a number with its noun: "1 fault", "2,048 faults".
func count(n int, noun string) string { return english.Plural(n, noun, "") }

// span words a length of time, given in seconds.
func span(seconds float64) string {
	switch {
	case seconds < 0.9995:
		return fmt.Sprintf("%.0f ms", seconds*1000)
	case seconds < 120:
		return fmt.Sprintf("%.1f s", seconds)
	default:
		return (time.Duration(seconds) * time.Second).String()
	}
}

// moment words a time on the run's clock, given in seconds.
func moment(seconds float64) string { return fmt.Sprintf("%.3f s", seconds) }

func nodeList(nodes []int) string {
	if len(nodes) == 0 {
		return ""
	}
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = strconv.Itoa(node)
	}
	return english.PluralWord(len(nodes), "node", "") + " " + strings.Join(names, ", ")
}

// joinNonEmpty joins the parts that say something.
func joinNonEmpty(separator string, parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, separator)
}

func withAside(text, aside string) string {
	if aside == "" {
		return text
	}
	return text + " (" + aside + ")"
}
