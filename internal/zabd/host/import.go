package host

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/zabotage/zabotage/internal/zabd/takeover"
	"github.com/zabotage/zabotage/internal/zoocfg"
)

// importMain is zabd import, given the arguments after those words.
func importMain(args []string) int {
	var from takeover.Source
	flags := flag.NewFlagSet("import", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&from.LogDir, "log-dir", "", "")
	// The flag may stand before, between or after the two names.
	var names []string
	err := flags.Parse(args)
	for ; err == nil && flags.NArg() > 0; err = flags.Parse(flags.Args()[1:]) {
		names = append(names, flags.Arg(0))
	}
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Print(usage)
		return exitStopped
	case err != nil || len(names) != 2:
		fmt.Fprint(os.Stderr, usage)
		return exitBadConfig
	}
	from.DataDir = names[0]
	cfg, err := zoocfg.Load(names[1], os.Getenv)
	if err != nil {
		fmt.Fprintln(os.Stderr, "zabd:", err)
		return exitBadConfig
	}
	for _, warning := range cfg.Warnings {
		fmt.Println("warning:", warning)
	}
	release, err := claimDirectories(cfg)
	if err == nil {
		defer release()
		err = takeover.Import(from, &cfg.Node, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "zabd: nothing was imported:", err)
		return exitFailed
	}
	return exitStopped
}
