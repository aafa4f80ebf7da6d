package report

import (
	"html"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/result"
)

func TestEveryReportSaysWhatWasNotJudged(t *testing.T) {
	s := stage(30)
	s.run.NotJudged = map[string]int{}
	assert.Contains(t, summaryOf(t, s), "Not judged   nothing\n")

	s.run.NotJudged, s.run.Departures = map[string]int{"few things": 1, "many things": 1200}, []string{"no-resume"}
	runDir, campaignDir := s.save(t, t.TempDir()), t.TempDir()
	var shard, campaign result.Campaign
	shard.Add(s.run, "")
	campaign.Merge(&shard, "")
	require.NoError(t, WriteCampaign(campaignDir, &campaign))
	var terminal strings.Builder
	require.NoError(t, CampaignSummary(&terminal, &campaign))

	for _, text := range []string{
		summaryOf(t, s), readText(t, runDir, RunPage), readText(t, runDir, MarkdownFile), readText(t, runDir, JUnitFile),
		terminal.String(), readText(t, campaignDir, CampaignPage), readText(t, campaignDir, MarkdownFile), readText(t, campaignDir, JUnitFile),
	} {
		assert.Regexp(t, `Not judged\W+1,200 × many things; 1 × few things`, html.UnescapeString(text))
		assert.Regexp(t, `Departures\W+no-resume`, text)
	}
}
