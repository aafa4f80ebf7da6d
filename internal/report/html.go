package report

import (
	"embed"
	"html/template"
	"io"
	"path/filepath"
	"strings"
	"sync"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/internal/cli"
	"github.com/zabotage/zabotage/result"
)

//go:embed web/*.html web/*.css web/*.js
var web embed.FS

// maxListed is the most rows that a page's table of faults or of runs has.
const maxListed = 500

// frame is what layout.html needs of every page.
type frame struct {
	Verdict                    checker.Verdict
	Subject, Headline, Setting string
	Notes                      []string
	Sections                   []section
	Tiles                      []tile
	Build                      result.Build
	// Dir is where the page was written.
	Dir    string
	Style  template.CSS
	Script template.JS
}

// command is a zabotage command on a folder within the page's. The script rewords it if the page has been moved.
type command struct{ Verb, Subdir, Text string }

// Command is for the templates.
func (f frame) Command(verb, subdir string) command {
	return command{verb, subdir, cli.Command(verb, filepath.Join(f.Dir, filepath.FromSlash(subdir)))}
}

type section struct{ ID, Title string }

// tile is one large figure at the top of a page.
type tile struct {
	Label, Figure, Detail string
	Alarming              bool
}

var pages = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"checkDetail":     checkDetail,
		"count":           count,
		"describeExample": describeExample,
		"describeFault":   describeFault,
		"faultLength":     func(f result.Fault) float64 { return f.End - f.Start },
		"firstLine":       firstLine,
		"gist":            gist,
		"inc":             func(n int) int { return n + 1 },
		"listed":          listed[result.Example],
		"moment":          moment,
		"number":          number,
		"percent":         percent,
		"printable":       func(text string) string { return Printable(clip(text, maxPageText)) },
		"reportLink":      reportLink,
		"restLines":       func(text string) []string { return printableLines(clip(text, maxDetailsText))[1:] },
		"share":           func(part, whole int) int { return percent(float64(part), float64(whole)) },
		"span":            span,
		"stepTable":       tableOf,
		"cause":           causeOf,
		"symbol":          symbol,
		"tally":           tally,
	}).ParseFS(web, "web/*.html"))
})

// The most characters that a page shows of one message, and of a stack.
const (
	maxPageText    = 2000
	maxDetailsText = 16000
)

func renderPage(w io.Writer, name string, page any) error {
	return pages().ExecuteTemplate(w, name, page)
}

// inline joins files of web/, so that a page needs no other file.
func inline(names ...string) string {
	var joined strings.Builder
	for _, name := range names {
		text, err := web.ReadFile("web/" + name)
		if err != nil {
			panic(err)
		}
		joined.Write(text)
	}
	return joined.String()
}

func listed[T any](rows []T) []T { return rows[:min(len(rows), maxListed)] }

func percent(part, whole float64) int {
	if whole == 0 {
		return 0
	}
	return int(100 * part / whole)
}

// symbol lets a verdict be told without its colour.
func symbol(verdict checker.Verdict) string {
	switch verdict {
	case checker.Valid:
		return "✓"
	case checker.Invalid:
		return "✕"
	case checker.Unknown:
		return "?"
	default:
		return "!"
	}
}
