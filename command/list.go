package command

import (
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/zabotage/zabotage/internal/rulebook"
	"github.com/zabotage/zabotage/nemesis"
	"github.com/zabotage/zabotage/scenario"
	"github.com/zabotage/zabotage/workloads"
)

func newListCommand() *cobra.Command {
	topics := []string{"scenarios", "workloads", "faults", "rules"}
	listers := []func(io.Writer){listScenarios, listWorkloads, listFaults, listRules}
	return &cobra.Command{
		Use:       "list [scenarios|workloads|faults|rules]",
		Short:     "Describe the built-in scenarios, and the workloads, faults and rules",
		Example:   "  zabotage list\n  zabotage list faults",
		ValidArgs: topics,
		Args:      cobra.OnlyValidArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			gap := ""
			for i, topic := range topics {
				if len(args) == 0 || slices.Contains(args, topic) {
					fmt.Fprintf(table, "%s%s\n", gap, strings.ToUpper(topic))
					listers[i](table)
					gap = "\n"
				}
			}
			return table.Flush()
		},
	}
}

func listScenarios(w io.Writer) {
	for _, name := range scenario.Builtins() {
		if s, err := scenario.Load(name); err == nil {
			fmt.Fprintf(w, "  %s\t%s\n", name, s.Description)
		}
	}
}

func listWorkloads(w io.Writer) {
	for _, kind := range workloads.Kinds() {
		fmt.Fprintf(w, "  %s\t%s\n", kind.Name, kind.Description)
		if kind.Params != nil {
			for field, value := range reflect.ValueOf(kind.Params).Fields() {
				fmt.Fprintf(w, "\t  params.%s: %s (default %v)\n", field.Tag.Get("yaml"), field.Tag.Get("doc"), value)
			}
		}
	}
}

func listFaults(w io.Writer) {
	listKinds(w, nemesis.Kinds(), nil)
	fmt.Fprintln(w, "\n  On a replica of an application:")
	listKinds(w, nemesis.ReplicaKinds(), []string{"app", "replica"})
}

func listKinds(w io.Writer, kinds []nemesis.KindInfo, commonKeys []string) {
	for _, info := range kinds {
		description := info.Description
		if info.OutsideModel {
			description += " Outside ZAB's model."
		}
		fmt.Fprintf(w, "  %s\t%s\n", info.Kind, description)
		options := "  keys: " + strings.Join(slices.Concat(commonKeys, info.Keys), ", ")
		if len(info.Shapes) > 0 {
			options += "; shapes: " + strings.ReplaceAll(strings.Trim(fmt.Sprint(info.Shapes), "[]"), " ", ", ")
		}
		fmt.Fprintf(w, "\t%s\n", options)
	}
}

func listRules(w io.Writer) {
	for _, rule := range rulebook.All() {
		fmt.Fprintf(w, "  %s\t%s\n", rule.Name, rule.Promise)
	}
}
