package report

import (
	"fmt"
	"html/template"
	"io"
	"net/url"
	"path"
	"strings"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/result"
)

// campaignPage is the data of campaign.html.
type campaignPage struct {
	frame
	Campaign   *result.Campaign
	Groups     []groupCard
	MostFaults int
	Explored   exploration
	Outages    outages
}

type groupCard struct {
	result.Group
	Verdict checker.Verdict
	Promise string
}

func writeCampaignPage(w io.Writer, c *result.Campaign) error {
	page := &campaignPage{frame: campaignFrame(c), Campaign: c, Outages: outagesOf(c), Explored: explorationOf(c)}
	for _, group := range c.Failures {
		page.Groups = append(page.Groups, groupCard{group, checker.Invalid, promise(group.Rule)})
	}
	for _, group := range c.KnownFailures {
		page.Groups = append(page.Groups, groupCard{group, checker.Invalid, "A known failure. " + promise(group.Rule)})
	}
	for _, group := range c.Undecided {
		page.Groups = append(page.Groups, groupCard{group, checker.Unknown, "This check could not decide."})
	}
	for _, faults := range c.Faults {
		page.MostFaults = max(page.MostFaults, faults.TookEffect)
	}
	return renderPage(w, "campaign.html", page)
}

func campaignFrame(c *result.Campaign) frame {
	f := frame{
		Verdict: campaignVerdict(c), Subject: "campaign of " + strings.Join(c.Scenarios, ", "),
		Headline: campaignHeadline(c), Setting: campaignSetting(c), Tiles: campaignTiles(c), Build: c.Build, Dir: c.Dir,
		Style: template.CSS(inline("theme.css", "page.css")), Script: template.JS(inline("page.js")),
	}
	if shards := describeShards(c); shards != "" {
		f.Notes = []string{"Shards: " + shards + "."}
	}
	f.Notes = append(f.Notes, unjudgedLines(c.NotJudged, c.Departures)...)
	if len(c.LeftOut) > 0 {
		f.Notes = append(f.Notes, "Faults left out: "+strings.Join(c.LeftOut, ", ")+".")
	}
	for _, note := range append(exploredFacts(c), knownFacts(c)...) {
		f.Notes = append(f.Notes, note.Label+": "+note.Text+".")
	}
	if len(c.Failures)+len(c.KnownFailures)+len(c.Undecided) > 0 {
		f.Sections = append(f.Sections, section{"failures", "Failures"})
	}
	if len(c.Broken) > 0 {
		f.Sections = append(f.Sections, section{"errors", "Errors"})
	}
	f.Sections = append(f.Sections, section{"coverage", "Coverage"})
	return f
}

func campaignTiles(c *result.Campaign) []tile {
	faults := totalFaults(c)
	tiles := []tile{
		{Label: "Valid runs", Figure: number(c.Valid), Detail: "of " + number(c.Runs) + ", covering " + span(c.RunSeconds)},
		{Label: "Invalid runs", Figure: number(c.Invalid), Detail: number(c.Unknown) + " unknown, " + count(c.Errors, "error"), Alarming: c.Invalid > 0},
		operationsTile(c.Operations),
		{Label: "Faults that took effect", Figure: number(faults.TookEffect), Detail: "with " + count(c.Elections, "election")},
	}
	if all := len(c.RarePaths); all > 0 {
		tiles = append(tiles, tile{Label: "Rare paths reached", Figure: number(all - len(neverReached(c))), Detail: fmt.Sprintf("of %d", all)})
	}
	return tiles
}

// reportLink is relative, so that the campaign's folder can be moved. It is empty if the run's folder was not kept.
func reportLink(e result.Example) string {
	if e.Dir == "" {
		return ""
	}
	return "./" + (&url.URL{Path: path.Join(e.Dir, RunPage)}).EscapedPath()
}
