package result

import (
	"encoding/json"
	"fmt"
	"os"
)

// Format numbers the layout of both files. It rises when a field changes its meaning, not when one is added.
const Format = 1

// The files in a run's folder and in a campaign's.
const (
	RunFile      = "result.json"
	CampaignFile = "campaign.json"
)

// writeFile replaces the file in one step, so that a reader never sees half of it.
func writeFile(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if err := os.WriteFile(path+".tmp", append(text, '\n'), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".tmp", path)
}

func readFile(path string, value any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// The format comes first: a newer file may not fit today's types at all.
	var head struct{ Format int }
	if err := json.Unmarshal(text, &head); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	switch {
	case head.Format < 1:
		return fmt.Errorf("%s has no format number, so zabotage did not write it", path)
	case head.Format > Format:
		return fmt.Errorf("%s is in format %d, and this zabotage reads up to format %d: use a newer one", path, head.Format, Format)
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
