package report

import (
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zabotage/zabotage/checker"
	"github.com/zabotage/zabotage/internal/cli"
	"github.com/zabotage/zabotage/result"
)

// verdictError stands where a verdict would for a campaign in which the environment failed.
const verdictError checker.Verdict = "error"

// campaignVerdict calls a campaign valid only if it is whole and every run of it was.
func campaignVerdict(c *result.Campaign) checker.Verdict {
	if c.Invalid > 0 {
		return checker.Invalid
	}
	return campaignStanding(c)
}

// campaignStanding is the verdict with the known failures set aside.
func campaignStanding(c *result.Campaign) checker.Verdict {
	switch {
	case c.Invalid > c.Excused:
		return checker.Invalid
	case c.Errors > 0:
		return verdictError
	case c.Unknown > 0 || c.Runs == 0 || c.Interrupted || len(c.Missing) > 0:
		return checker.Unknown
	default:
		return checker.Valid
	}
}

func campaignHeadline(c *result.Campaign) string {
	of := " of " + count(c.Runs, "run")
	switch {
	case c.Invalid > 0 && c.Invalid == c.Excused:
		return number(c.Invalid) + of + " broke a promise, all in known ways."
	case c.Invalid > 0:
		return number(c.Invalid) + of + " broke a promise."
	case c.Errors > 0:
		return number(c.Errors) + of + " could not be carried out."
	case len(c.Missing) > 0:
		return "No run broke a promise, but " + missingShards(c) + "."
	case c.Runs == 0:
		return "No run finished."
	case c.Interrupted:
		return "No promise was broken in " + count(c.Runs, "run") + " before the campaign was interrupted."
	case c.Unknown > 0:
		return "No run broke a promise, but " + number(c.Unknown) + of + " could not be decided."
	default:
		return "No promise was broken in " + count(c.Runs, "run") + "."
	}
}

func missingShards(c *result.Campaign) string {
	if len(c.Missing) == 1 {
		return fmt.Sprintf("shard %d of %d is missing", c.Missing[0], c.ShardCount)
	}
	return fmt.Sprintf("shards %s of %d are missing", numberList(c.Missing), c.ShardCount)
}

func numberList(numbers []int) string {
	words := make([]string, len(numbers))
	for i, n := range numbers {
		words[i] = strconv.Itoa(n)
	}
	return strings.Join(words, ", ")
}

func campaignSetting(c *result.Campaign) string {
	seeds := fmt.Sprintf("%d-%d", c.Seeds.First, c.Seeds.Last)
	if c.Seeds.Last >= math.MaxInt64 { // only time limits this campaign
		seeds = fmt.Sprint("from ", c.Seeds.First)
	}
	return fmt.Sprintf("%s, seeds %s: %s, for %s %s", strings.Join(c.Scenarios, ", "), seeds,
		withAside(c.Server, c.ServerVersion), span(c.Seconds), world(c.On))
}

func describeShards(c *result.Campaign) string {
	switch {
	case len(c.Missing) > 0:
		return missingShards(c)
	case c.ShardCount <= 1:
		return ""
	case len(c.Shards) == c.ShardCount:
		return fmt.Sprintf("all %d", c.ShardCount)
	default:
		return fmt.Sprintf("%s of %d, counting from 0", numberList(c.Shards), c.ShardCount)
	}
}

func campaignFacts(c *result.Campaign) []fact {
	facts := []fact{{"Campaign", campaignSetting(c)}}
	if shards := describeShards(c); shards != "" {
		facts = append(facts, fact{"Shards", shards})
	}
	faults := totalFaults(c)
	facts = append(facts,
		fact{"Runs", fmt.Sprintf("%s valid, %s invalid, %s unknown, %s", number(c.Valid), number(c.Invalid), number(c.Unknown), count(c.Errors, "error"))},
		fact{"Operations", operationsByOutcome(c.Operations)},
		fact{"Faults", fmt.Sprintf("%s of %s took effect, %s", number(faults.TookEffect), number(faults.Applied), count(c.Elections, "election"))},
	)
	if outages := outagesOf(c); outages != nil {
		facts = append(facts, fact{"Writes down", outages.String()})
	}
	facts = slices.Concat(facts, exploredFacts(c), knownFacts(c))
	facts = append(facts, unjudgedFacts(c.NotJudged, c.Departures)...)
	if len(c.LeftOut) > 0 {
		facts = append(facts, fact{"Left out", strings.Join(c.LeftOut, ", ")})
	}
	if all := len(c.RarePaths); all > 0 {
		never := neverReached(c)
		facts = append(facts, fact{"Rare paths", fmt.Sprintf("%d of %d reached", all-len(never), all)})
		if len(never) > 0 {
			facts = append(facts, fact{"Not reached", strings.Join(never, ", ")})
		}
	}
	return facts
}

func knownFacts(c *result.Campaign) (facts []fact) {
	for _, k := range c.Known {
		entry := k.Rule + ": " + firstLine(k.Why)
		if k.Runs == 0 {
			facts = append(facts, fact{"Not matched", entry})
		} else {
			facts = append(facts, fact{"Known", entry + ", in " + count(k.Runs, "run")})
		}
	}
	return facts
}

func totalFaults(c *result.Campaign) (total result.FaultCount) {
	for _, kind := range c.Faults {
		total.Applied += kind.Applied
		total.TookEffect += kind.TookEffect
	}
	return total
}

func neverReached(c *result.Campaign) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.RarePaths)), func(name string) bool { return c.RarePaths[name] > 0 })
}

func describeExample(e result.Example) string {
	return fmt.Sprintf("%s, seed %d: %s, %s", e.Scenario, e.Seed, count(e.Faults, "fault"), count(e.Operations, "operation"))
}

// exampleCommand is how to replay or shrink one run of a campaign, if its folder was kept.
func exampleCommand(verb string, c *result.Campaign, e result.Example) string {
	if e.Dir == "" {
		return ""
	}
	return cli.Command(verb, filepath.Join(c.Dir, filepath.FromSlash(e.Dir)))
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
