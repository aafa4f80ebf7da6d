package command

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/internal/report"
	"github.com/zabotage/zabotage/internal/suggest"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/scenario"
)

// scenarioFlags are those by which a command changes the scenarios that it runs.
type scenarioFlags struct {
	cmd               *cobra.Command
	overrides         scenario.Overrides
	zooCfg, toZooCfg  string
	kinds, knownFiles []string

	// Read sets the rest. Notes say what was set aside of the zoo.cfg files.
	without []nemesis.Kind
	known   []history.Known
	notes   []string
}

func (f *scenarioFlags) addTo(cmd *cobra.Command) {
	f.cmd = cmd
	flags := cmd.Flags()
	flags.StringSliceVar(&f.kinds, "without", nil, "leave out faults of this `KIND`; repeat it, or list several with commas")
	flags.StringVar(&f.zooCfg, "config", "", "take the ensemble's size, roles and tuning from this `ZOO_CFG`")
	flags.StringVar(&f.overrides.To, "to", "", "have upgrade faults move nodes to server `S`")
	flags.StringVar(&f.toZooCfg, "to-config", "", "have upgrade faults move nodes to the tuning of this `ZOO_CFG`")
	flags.StringArrayVar(&f.knownFiles, "known", nil, "report the failures that `FILE` lists, but do not fail for them; repeat it for several")
	_ = cmd.RegisterFlagCompletionFunc("without", cobra.FixedCompletions(nemesis.Values()["kind"], cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.MarkFlagFilename("config", "cfg")
}

func (f *scenarioFlags) read() (err error) {
	if err := refuseEmpty(f.cmd, "config", "to", "to-config"); err != nil {
		return err
	}
	if f.overrides.ZooCfg, err = f.readZooCfg(f.zooCfg); err != nil {
		return err
	}
	if f.overrides.ToZooCfg, err = f.readZooCfg(f.toZooCfg); err != nil {
		return err
	}
	if f.known, err = readKnown(f.knownFiles); err != nil {
		return err
	}
	f.without, err = readKinds(f.kinds)
	return err
}

// announce is for a command whose runs do not print the notes themselves.
func (f *scenarioFlags) announce() {
	for _, note := range f.notes {
		fmt.Fprintln(f.cmd.ErrOrStderr(), report.Printable(note))
	}
}

// load reads the named scenarios, or the default one. The command must have the flags of an application too.
func (f *scenarioFlags) load(names []string) (scenarios []*scenario.Scenario, err error) {
	if err := cmp.Or(checkAppFlags(f.cmd), f.read()); err != nil {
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
		s.Known, s.Without = append(s.Known, f.known...), append(s.Without, f.without...)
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
