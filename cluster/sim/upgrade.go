package sim

import (
	"context"
	"fmt"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/internal/profile"
)

var _ cluster.Upgrader = (*Cluster)(nil)

// prepareUpgrade gives each machine the configuration that it would have in an ensemble that was upgraded from the start.
func (c *Cluster) prepareUpgrade(spec cluster.Spec) (err error) {
	if name := spec.Upgrade.Server; name != "" && name != profile.Zabd {
		return fmt.Errorf("an upgrade to %s %w: the simulator holds only this program's own zabd", name, cluster.ErrUnsupported)
	}
	upgraded := c
	if c.retunes = spec.Upgrade.Config != nil; c.retunes {
		spec.Config, spec.Upgrade = spec.Upgrade.Config, cluster.Upgrade{}
		if upgraded, err = New(spec, c.options); err != nil {
			return fmt.Errorf("the upgrade's config: %w", err)
		}
	}
	for i, m := range c.machines {
		m.original, m.upgraded = m.config, upgraded.machines[i].config
	}
	c.progress.patience = max(c.progress.patience, upgraded.progress.patience)
	return nil
}

// Upgrade chooses the configuration that a node that is down starts with.
func (c *Cluster) Upgrade(_ context.Context, node int, forward bool) error {
	m, err := c.stoppedMachine(node)
	if err != nil {
		return err
	}
	if m.config = m.original; forward {
		m.config = m.upgraded
	}
	return nil
}

// UpgradesTo says in words what an upgraded node runs.
func (c *Cluster) UpgradesTo() string {
	if c.retunes {
		return "zabd with the new config"
	}
	return "the same server and config"
}
