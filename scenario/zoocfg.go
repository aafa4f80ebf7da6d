package scenario

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/internal/zoocfg"
)

// ZooCfg is what a run can take from an operator's own zoo.cfg. It holds none of the file's hosts, paths or secrets.
type ZooCfg struct {
	Nodes, Observers int
	Config           map[string]string
	// Changes says, a line each, which settings were set aside or repeated, and why.
	Changes []string
}

// zooKeeperTick is the tickTime of a file that gives none.
const zooKeeperTick = "3000"

var (
	serverKey    = regexp.MustCompile(`^server\.\d+$`)
	observerRole = regexp.MustCompile(`(?i):observer\s*(;|$)`)
)

// ReadZooCfg reads a zoo.cfg, and refuses settings that the checkers cannot judge. The error is an *Error.
func ReadZooCfg(path string) (*ZooCfg, error) {
	text, keys, err := readProperties(path)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc([]string{"dataDir", "tickTime", "clientPort", "server.0", "server.1"}, func(key string) bool { return keys[key] != "" }) {
		return nil, mistake(path, 0, "this does not look like a zoo.cfg: it has none of dataDir, tickTime, clientPort and server.1 (keys are case-sensitive)")
	}
	dynamic, err := addDynamicServers(path, keys)
	if err != nil {
		return nil, err
	}
	z := &ZooCfg{Config: map[string]string{"tickTime": zooKeeperTick}}
	for _, warning := range slices.Concat(zoocfg.Repeats([]byte(text)), zoocfg.Repeats([]byte(dynamic))) {
		z.Changes = append(z.Changes, filepath.Base(path)+": "+warning)
	}
	var reasons []string
	setAside := map[string][]string{}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		value := strings.TrimSpace(keys[key])
		if slip := zoocfg.Slip(value); slip != "" && serverKey.MatchString(key) {
			return nil, mistake(path, lineOfKey(text, key), "%s=%.200s: %s", key, value, slip)
		}
		if serverKey.MatchString(key) {
			if z.Nodes++; !strings.Contains(value, ":") {
				return nil, mistake(path, lineOfKey(text, key), "%s must be HOST:PORT:PORT, with :observer for one that does not vote", key)
			}
			if observerRole.MatchString(value) {
				z.Observers++
			}
		}
		reason := setAsideBecause(key)
		if reason == "" || unjudgeable(key, value) != "" {
			z.Config[key] = value
			continue
		}
		if setAside[reason] == nil {
			reasons = append(reasons, reason)
		}
		setAside[reason] = append(setAside[reason], key)
	}
	z.Nodes = max(z.Nodes, 1)
	for _, reason := range reasons {
		z.Changes = append(z.Changes, fmt.Sprintf("%s: set aside %s: %s", filepath.Base(path), strings.Join(setAside[reason], ", "), reason))
	}
	return z, z.check(path, text)
}

func (z *ZooCfg) check(path, text string) error {
	var p problems
	checkConfig(z.Config, &p)
	if z.Nodes > maxNodes || z.Observers == z.Nodes {
		p.add(at("config", "server."), "a run takes up to %d servers, at least one of them a voter", maxNodes)
	}
	if len(p) == 0 {
		return nil
	}
	err := &Error{File: path}
	for _, problem := range p {
		err.Mistakes = append(err.Mistakes, Mistake{lineOfKey(text, problem.Path[1]), problem.Message})
	}
	return err
}

// lineOfKey is zero if no line starts with the key.
func lineOfKey(text, key string) int {
	return 1 + slices.IndexFunc(strings.Split(text, "\n"), func(line string) bool {
		return key != "" && strings.HasPrefix(strings.TrimLeft(line, " \t\ufeff"), key)
	})
}

func readProperties(path string) (text string, keys map[string]string, err error) {
	raw, err := readFile(path)
	if err != nil {
		return "", nil, err
	}
	if keys, err = zoocfg.Parse(path, raw); err != nil {
		return "", nil, mistake(path, 0, "%s", strings.TrimPrefix(err.Error(), path+": "))
	}
	return string(raw), keys, nil
}

// addDynamicServers takes the members from a dynamic configuration file, and returns its text. That file's path
// is one of the operator's servers, so it is looked for beside the zoo.cfg.
func addDynamicServers(path string, keys map[string]string) (string, error) {
	dynamic := strings.TrimSpace(keys["dynamicConfigFile"])
	if dynamic == "" {
		return "", nil
	}
	text, members, err := readProperties(filepath.Join(filepath.Dir(path), filepath.Base(dynamic)))
	if err != nil {
		return "", mistake(path, 0, "the servers are listed in dynamicConfigFile: put a copy of it beside this file (%v)", err)
	}
	maps.Copy(keys, members)
	return text, nil
}
