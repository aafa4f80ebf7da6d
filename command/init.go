package command

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/zabotage/zabotage/internal/cli"
	"github.com/zabotage/zabotage/internal/suggest"
	"github.com/zabotage/zabotage/scenario"
)

//go:embed starter.yaml
var starter []byte

const schemaFile = "zabotage.schema.json"

func newInitCommand() *cobra.Command {
	var from string
	cmd := &cobra.Command{
		Use:   "init [FILE]",
		Short: "Write a commented scenario to start from",
		Long: `Init writes a commented scenario, by default scenario.yaml, and beside it the JSON
Schema that gives editors completion. It never overwrites a file.`,
		Example: "  zabotage init\n  zabotage init mine.yaml --from apache-lost-writes",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path, text := append(args, "scenario.yaml")[0], starter
			if from != "" {
				if text = scenario.Source(from); text == nil {
					return badInput(fmt.Errorf("there is no built-in file %q%s", from, suggest.Hint(from, builtinFiles())))
				}
				text = bytes.Replace(text, []byte("name: "+from+"\n"), nil, 1) // the copy goes by its own file's name
			}
			if err := writeNew(path, append([]byte("# yaml-language-server: $schema="+schemaFile+"\n"), text...)); errors.Is(err, fs.ErrExist) {
				return badInput(fmt.Errorf("%s already exists: name another file", path))
			} else if err != nil {
				return badInput(err)
			}
			if err := writeNew(filepath.Join(filepath.Dir(path), schemaFile), scenario.Schema()); err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. Run it with: %s\n", path, cli.Command("run", path))
			return err
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "copy the built-in scenario `NAME` instead")
	_ = cmd.RegisterFlagCompletionFunc("from", cobra.FixedCompletions(builtinFiles(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func builtinFiles() (names []string) {
	for _, name := range scenario.Builtins() {
		if scenario.Source(name) != nil {
			names = append(names, name)
		}
	}
	return names
}

func writeNew(path string, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of scenario files, for editors",
		Example: "  zabotage schema > " + schemaFile,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := cmd.OutOrStdout().Write(scenario.Schema())
			return err
		},
	}
}
