package nemesis

import (
	"cmp"
	"context"
	"errors"
	"strings"
)

var commandKind = kind{
	KindInfo: KindInfo{Kind: Command, Description: "Runs a shell command of your own, and waits for it to end.", Keys: []string{"run", "for"}},
	validate: func(v *validator, f Fault) {
		if strings.TrimSpace(f.Run) == "" {
			v.report("run", "say what to run, as in run: ./backup.sh")
		}
	},
	draw: func(_ drawer, f Fault) Fault {
		f.Target = cmp.Or(f.Target, All)
		return f
	},
	apply: func(f *activeFault) (effect, string) {
		return &command{Nemesis: f.player.Nemesis, fault: f.Fault}, f.Run
	},
	brief: func(Fault) bool { return true },
}

// OnCommands says what plays the faults of kind Command. Run returns once the command has ended, and says how.
func (n *Nemesis) OnCommands(run func(ctx context.Context, f Fault, nodes []int) (outcome string, err error)) {
	n.runCommand = run
}

type command struct {
	*Nemesis
	fault   Fault
	outcome string
}

func (c *command) begin(nodes []int) (err error) {
	if c.runCommand == nil {
		return errors.New("this run can start no command")
	}
	c.outcome, err = c.runCommand(c.context(), c.fault, nodes)
	return err
}

func (*command) end([]int) error { return nil }

func (c *command) evidence() (bool, string) { return c.outcome != "", c.outcome }
