package scenario

import (
	"embed"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/internal/suggest"
)

//go:embed builtin/*.yaml
var builtinFiles embed.FS

// swarmName is the built-in that has no file, since each seed draws another scenario.
const swarmName = "swarm"

// Builtins names the built-in scenarios, the default first.
func Builtins() []string {
	names := []string{"default", swarmName}
	entries, _ := builtinFiles.ReadDir("builtin")
	for _, entry := range entries {
		if name := strings.TrimSuffix(entry.Name(), ".yaml"); name != names[0] {
			names = append(names, name)
		}
	}
	slices.Sort(names[1:])
	return names
}

// Source returns a built-in scenario's file, comments included, or nil if it has none.
func Source(name string) []byte {
	text, _ := builtinFiles.ReadFile("builtin/" + name + ".yaml")
	return text
}

// Load returns the built-in scenario of that name, or else reads that file. The error is an *Error.
func Load(nameOrPath string) (*Scenario, error) { return Overrides{}.Load(nameOrPath) }

// Load is the package's Load, with the overrides.
func (o Overrides) Load(nameOrPath string) (*Scenario, error) {
	s, err := o.load(nameOrPath)
	if err == nil {
		err = o.checkUpgrade(s)
	}
	return s, err
}

func (o Overrides) load(nameOrPath string) (*Scenario, error) {
	if slices.Contains(Builtins(), nameOrPath) {
		s, err := o.builtin(nameOrPath)
		if s != nil {
			// One that is only a script reproduces one failure, and would mean nothing without its faults.
			s.SkipUnsupported = len(s.Faults) > 0 || s.forSeed != nil
		}
		return s, err
	}
	if _, err := os.Stat(nameOrPath); errors.Is(err, fs.ErrNotExist) && nameOrPath == filepath.Base(nameOrPath) && filepath.Ext(nameOrPath) == "" {
		return nil, mistake(nameOrPath, 0, "no such file or built-in scenario%s", suggest.Hint(nameOrPath, Builtins()))
	}
	text, err := readFile(nameOrPath)
	if err != nil {
		return nil, err
	}
	return o.Parse(nameOrPath, text)
}

func (o Overrides) builtin(name string) (*Scenario, error) {
	switch name {
	case swarmName:
		return o.swarm()
	case appName:
		return o.builtinApp()
	}
	return o.Parse(name, Source(name))
}

func (o Overrides) swarm() (*Scenario, error) {
	if o.ZooCfg != nil {
		return nil, mistake(swarmName, 0, "swarm draws its own ensemble and settings, so it cannot take a zoo.cfg: choose another scenario")
	}
	draw := func(seed uint64) *Scenario {
		s := Swarm(seed)
		o.apply(s)
		return s
	}
	s := draw(0)
	s.Seed, s.forSeed = nil, draw
	s.Description = "Draws everything from the seed: the ensemble, its settings, the workloads and the faults. Made for simulator campaigns."
	return s, s.Validate()
}

// readFile reads no further than the limit, whatever the path names.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, mistake(path, 0, "%v", errors.Unwrap(err))
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	switch {
	case err != nil:
		return nil, mistake(path, 0, "%v", errors.Unwrap(err))
	case len(text) > maxFileBytes:
		return nil, mistake(path, 0, "the file is larger than %d MiB, the limit", maxFileBytes>>20)
	}
	return text, nil
}
