// Package report turns results into what people and CI systems read: the
// terminal's summary and progress, report.html, junit.xml and Markdown.
//
// Paths, values and log lines come from the server under test and from users'
// files. Every format here escapes them, so that they stay text.
package report

import (
	"bufio"
	"errors"
	"io"
	"iter"
	"os"
	"path/filepath"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/result"
)

// The files that this package adds to a run's folder or a campaign's.
const (
	RunPage      = "report.html"
	CampaignPage = "index.html"
	JUnitFile    = "junit.xml"
	MarkdownFile = "summary.md"
)

// Logs yields the servers' log lines, each with its node.
type Logs = iter.Seq2[int, cluster.LogLine]

// WriteRun writes report.html, junit.xml and summary.md in dir. The digest has seen the records.
func WriteRun(dir string, r *result.Run, d *Digest, records Records, logs Logs) error {
	page, proofs, err := newRunPage(r, d, records, logs)
	return errors.Join(err,
		create(dir, JUnitFile, func(w io.Writer) error { return runJUnit(w, r, proofs) }),
		create(dir, MarkdownFile, func(w io.Writer) error { return runMarkdown(w, r, proofs) }),
		create(dir, RunPage, func(w io.Writer) error { return renderPage(w, "run.html", page) }),
	)
}

// WriteCampaign writes index.html, junit.xml and summary.md in dir.
func WriteCampaign(dir string, c *result.Campaign) error {
	return errors.Join(
		create(dir, CampaignPage, func(w io.Writer) error { return writeCampaignPage(w, c) }),
		create(dir, JUnitFile, func(w io.Writer) error { return campaignJUnit(w, c) }),
		create(dir, MarkdownFile, func(w io.Writer) error { return CampaignMarkdown(w, c) }),
	)
}

// AppendStepSummary adds the summary.md of a run's or a campaign's folder to
// the page of the GitHub Actions job. Outside one, it does nothing.
func AppendStepSummary(dir string) error {
	target := os.Getenv("GITHUB_STEP_SUMMARY")
	if target == "" {
		return nil
	}
	text, err := os.ReadFile(filepath.Join(dir, MarkdownFile))
	if err != nil {
		return err
	}
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	// The blank line keeps the heading apart from whatever an earlier command left.
	_, err = file.Write(append([]byte("\n"), text...))
	return errors.Join(err, file.Close())
}

func create(dir, name string, write func(io.Writer) error) error {
	file, err := os.Create(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	return errors.Join(write(buffered), buffered.Flush(), file.Close())
}
