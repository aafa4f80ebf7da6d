package command

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/suggest"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/scenario"
)

// scenarioFlags are those by which run and campaign change the scenarios that they load.
type scenarioFlags struct {
	cmd              *cobra.Command
	overrides        scenario.Overrides
	zooCfg, toZooCfg string
	without, known   []string
	// notes say what was set aside of the zoo.cfg files, once they are read.
	notes []string
}

func (f *scenarioFlags) addTo(cmd *cobra.Command) {
	f.cmd = cmd
	flags := cmd.Flags()
	flags.StringSliceVar(&f.without, "without", nil, "leave out faults of this `KIND`; repeat it, or list several with commas")
	flags.StringVar(&f.zooCfg, "config", "", "take the ensemble's size, roles and tuning from this `ZOO_CFG`")
	flags.StringVar(&f.overrides.To, "to", "", "have upgrade faults move nodes to server `S`")
	flags.StringVar(&f.toZooCfg, "to-config", "", "have upgrade faults move nodes to the tuning of this `ZOO_CFG`")
	flags.StringArrayVar(&f.known, "known", nil, "report the failures that `FILE` lists, but do not fail for them; repeat it for several")
	addAppFlags(cmd, &f.overrides)
	_ = cmd.RegisterFlagCompletionFunc("without", cobra.FixedCompletions(nemesis.Values()["kind"], cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.MarkFlagFilename("config", "cfg")
}

// load reads the named scenarios, or the default one.
func (f *scenarioFlags) load(names []string) (scenarios []*scenario.Scenario, err error) {
	if err := cmp.Or(refuseEmpty(f.cmd, "config", "to", "to-config"), checkAppFlags(f.cmd)); err != nil {
		return nil, err
	}
	if f.overrides.ZooCfg, err = f.readZooCfg(f.zooCfg); err != nil {
		return nil, err
	}
	if f.overrides.ToZooCfg, err = f.readZooCfg(f.toZooCfg); err != nil {
		return nil, err
	}
	known, err := readKnown(f.known)
	if err != nil {
		return nil, err
	}
	without, err := readKinds(f.without)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		names = []string{defaultScenario(f.overrides)}
	}
	for _, name := range names {
		s, err := f.overrides.Load(name)
		if err != nil {
			return nil, err
		}
		s.Known, s.Without = append(s.Known, known...), append(s.Without, without...)
		scenarios = append(scenarios, s)
	}
	return scenarios, nil
}

func (f *scenarioFlags) readZooCfg(path string) (z *scenario.ZooCfg, err error) {
	if path == "" {
		return nil, nil
	}
	if z, err = scenario.ReadZooCfg(path); err == nil {
		f.notes = append(f.notes, z.Changes...)
	}
	return z, err
}

func readKnown(files []string) (all []history.Known, err error) {
	for _, file := range files {
		known, err := scenario.ReadKnown(file)
		if err != nil {
			return nil, err
		}
		all = append(all, known...)
	}
	return all, nil
}

func readKinds(words []string) (kinds []nemesis.Kind, err error) {
	all := nemesis.Values()["kind"]
	for _, word := range words {
		if word = strings.TrimSpace(word); !slices.Contains(all, word) {
			return nil, badInput(fmt.Errorf("unknown kind of fault %q for --without%s", word, suggest.Hint(word, all)))
		}
		kinds = append(kinds, nemesis.Kind(word))
	}
	return kinds, nil
}
