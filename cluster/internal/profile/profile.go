// Package profile describes a kind of server to the harness: where it keeps its
// data, how its protocol's steps show from outside, and what it promises.
package profile

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/semver"
	"gopkg.in/yaml.v3"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/internal/tripwire"
	"github.com/zabotage/zabotage/history"
	"github.com/zabotage/zabotage/zk"
)

// The built-in profiles.
const (
	Zabd   = "zabd"
	Apache = "apache"
)

// maxFileSize is a hundred times that of a full profile.
const maxFileSize = 128 << 10

var events = []cluster.Event{
	cluster.ElectionStarted, cluster.BecameLeader, cluster.BecameFollower, cluster.EpochAccepted, cluster.CatchUpStarted, cluster.LogTruncated,
	cluster.EpochStored, cluster.Serving, cluster.LogWritten, cluster.LogSynced, cluster.SnapshotStarted, cluster.SnapshotStored,
}

//go:embed *.yaml
var builtIn embed.FS

// Profile is the content of a profile's file. docs/servers.md explains each key.
type Profile struct {
	Name    string `yaml:"name"`
	Extends string `yaml:"extends"`
	// Server is what to run, in any other form that --server takes.
	Server     string            `yaml:"server"`
	Command    []string          `yaml:"command"`
	Env        map[string]string `yaml:"env"`
	Config     map[string]string `yaml:"config"`
	Properties []string          `yaml:"properties"`
	IdleStart  time.Duration     `yaml:"idleStart"`

	// ConfigTemplate, if set, is written in place of a zoo.cfg.
	ConfigTemplate string  `yaml:"configTemplate"`
	ClientPort     int     `yaml:"clientPort"`
	Status         *Status `yaml:"status"`

	DataDir    string `yaml:"dataDir"`
	DataLogDir string `yaml:"dataLogDir"`
	ConfigFile string `yaml:"configFile"`
	Logs       string `yaml:"logs"`
	Snapshots  string `yaml:"snapshots"`
	EpochFile  string `yaml:"epochFile"`
	IgnoreLog  string `yaml:"ignoreLog"`

	Claims      []string               `yaml:"claims"`
	ClaimsSince map[string]string      `yaml:"claimsSince"`
	Departures  []string               `yaml:"departures"`
	Lacks       []string               `yaml:"lacks"`
	Events      map[cluster.Event]Sign `yaml:"events"`
}

// Sign is how an event shows: one of a line in the log or an action on a file.
type Sign struct {
	// After, if set, matches a line that must be logged first.
	After   string `yaml:"after"`
	Log     string `yaml:"log"`
	Written string `yaml:"written"`
	Renamed string `yaml:"renamed"`
	Synced  string `yaml:"synced"`
}

// BuiltIn returns Zabd's or Apache's profile.
func BuiltIn(name string) (*Profile, error) {
	text, err := builtIn.ReadFile(name + ".yaml")
	if err != nil {
		return nil, fmt.Errorf("there is no built-in profile %q, only %s and %s", name, Zabd, Apache)
	}
	profile := &Profile{}
	return profile, profile.read(text)
}

// Load reads a user's profile. What it leaves out comes from the profile that it extends.
func Load(file string) (*Profile, error) {
	opened, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	text, err := io.ReadAll(io.LimitReader(opened, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	profile, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return profile, nil
}

func parse(text []byte) (*Profile, error) {
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("a profile may have at most %d KiB", maxFileSize>>10)
	}
	profile := &Profile{}
	if err := profile.read(text); err != nil {
		return nil, err
	}
	if profile.Extends != "" {
		base, err := BuiltIn(profile.Extends)
		if err != nil {
			return nil, fmt.Errorf("extends: %w", err)
		}
		if err := base.read(text); err != nil {
			return nil, err
		}
		profile = base
	}
	if profile.Server == "" {
		return nil, errors.New("server is missing: say what to run, such as image:NAME")
	}
	return profile, profile.validate()
}

// read replaces the values that text has. Maps are merged, key by key.
func (p *Profile) read(text []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(p); !errors.Is(err, io.EOF) {
		return err
	}
	return errors.New("the profile is empty")
}

func (p *Profile) validate() error {
	var problems []error
	check := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	check(p.Name != "", "name is missing")
	check(isPlace(p.DataDir), "dataDir must be an absolute path, such as /data")
	check(p.DataLogDir == "" || isPlace(p.DataLogDir), "dataLogDir must be an absolute path, such as /datalog")
	check(isPlace(p.ConfigFile), "configFile must be an absolute path, such as /conf/zoo.cfg")
	// Faults take over the data directories, and a wipe empties them.
	check(!inside(p.DataLogDir, p.DataDir) && !inside(p.DataDir, p.DataLogDir), "dataDir and dataLogDir may not lie inside each other")
	check(!inside(p.ConfigFile, p.DataDir) && !inside(p.ConfigFile, p.DataLogDir), "configFile may not lie inside a data directory")
	check(isGlob(p.Logs), "logs must be a pattern for file names, such as log.*")
	check(isGlob(p.Snapshots), "snapshots must be a pattern for file names, such as snapshot.*")
	check(p.ClientPort == 0 || isPort(p.ClientPort), "clientPort must be from 1 to 65535")
	problems = append(problems, p.Status.validate(), p.validateTemplate())
	check(p.IdleStart >= 0, "idleStart cannot be negative")
	for _, pattern := range p.Properties {
		check(isGlob(pattern), "properties: %q is not a pattern for keys, such as znode.container.*", pattern)
	}
	_, err := regexp.Compile(p.IgnoreLog)
	check(err == nil, "ignoreLog: %v", err)

	known := []string{history.StrictSync, history.IndependentModes, history.ExistsNeedsRead, history.EventsCarryZxid, history.OrderedACLs, history.ExactReaping, history.ExactZxids}
	for _, claim := range slices.Concat(p.Claims, slices.Sorted(maps.Keys(p.ClaimsSince))) {
		check(slices.Contains(known, claim), "there is no claim %q, only %v", claim, known)
		since, dated := p.ClaimsSince[claim]
		check(!dated || releases(since) != nil, "claimsSince: %q is not a version such as 3.9.0, or one for each release line such as \"3.8.4, 3.9.2\"", since)
	}
	departures := []string{history.NoResume, history.OtherErrors, history.ServesCutOff}
	for _, departure := range p.Departures {
		check(slices.Contains(departures, departure), "there is no departure %q, only %v", departure, departures)
	}
	for _, name := range p.Lacks {
		_, ok := opNamed(name)
		check(ok, "lacks: there is no operation %q; they are named like multiRead and addWatch", name)
	}
	for _, event := range slices.Sorted(maps.Keys(p.Events)) {
		check(slices.Contains(events, event), "there is no event %q, only %v", event, events)
		err := p.Events[event].validate()
		check(err == nil, "events: %s: %v", event, err)
	}
	return errors.Join(problems...)
}

func isPlace(name string) bool { return path.IsAbs(name) && path.Clean(name) != "/" }

func inside(name, dir string) bool {
	return dir != "" && strings.HasPrefix(path.Clean(name), path.Clean(dir)+"/")
}

func isGlob(pattern string) bool {
	_, err := path.Match(pattern, "")
	return err == nil && pattern != "" && path.Base(pattern) == pattern
}

func (s Sign) validate() error {
	given := slices.DeleteFunc([]string{s.Log, s.Written, s.Renamed, s.Synced}, func(value string) bool { return value == "" })
	if len(given) != 1 {
		return errors.New("give one of log, written, renamed and synced")
	}
	if s.Log == "" && !isGlob(given[0]) {
		return fmt.Errorf("%q is not a pattern for a file's base name", given[0])
	}
	return new(tripwire.Board[bool]).Add(true, s.wire())
}

func (s Sign) wire() tripwire.Sign {
	actions := map[string]cluster.FileAction{s.Written: cluster.FileWritten, s.Renamed: cluster.FileRenamed, s.Synced: cluster.FileSynced}
	delete(actions, "")
	file := cmp.Or(s.Written, s.Renamed, s.Synced)
	return tripwire.Sign{After: s.After, Log: s.Log, File: file, Action: actions[file]}
}

func opNamed(name string) (zk.Op, bool) {
	for op := zk.OpCloseSession; op <= zk.OpWhoAmI; op++ {
		if op.String() == name && name != fmt.Sprint("op", int(op)) {
			return op, true
		}
	}
	return 0, false
}

// Resolve restates a trigger in terms of this server's files and log.
func (p *Profile) Resolve(t cluster.Trigger) (tripwire.Sign, error) {
	sign, mapped := p.Events[t.Event]
	switch {
	case t.Event == "":
		return tripwire.Sign{Log: t.Log, File: t.File, Action: cmp.Or(t.FileAction, cluster.FileWritten), Skip: t.Skip}, nil
	case !mapped:
		return tripwire.Sign{}, fmt.Errorf("a trigger on %s %w: the profile of %s does not map that event", t.Event, cluster.ErrUnsupported, p.Name)
	}
	wire := sign.wire()
	wire.Skip = t.Skip
	return wire, nil
}

var release = regexp.MustCompile(`^\d+\.\d+\.\d+`)

// releases reads a list of versions, and returns them in order, or nil if one is not a version.
func releases(list string) (versions []string) {
	for version := range strings.SplitSeq(list, ",") {
		if versions = append(versions, "v"+strings.TrimSpace(version)); !semver.IsValid(versions[len(versions)-1]) {
			return nil
		}
	}
	semver.Sort(versions)
	return versions
}

// reached takes each version but the newest to stand only for its own release line.
func reached(version string, since []string) bool {
	return slices.ContainsFunc(since, func(first string) bool {
		return semver.Compare(version, first) >= 0 && (first == since[len(since)-1] || semver.MajorMinor(version) == semver.MajorMinor(first))
	})
}

// LoggedEvents has the signs of the events that show in the log. The others are actions on files.
func (p *Profile) LoggedEvents() map[cluster.Event]tripwire.Sign {
	signs := map[cluster.Event]tripwire.Sign{}
	for event, sign := range p.Events {
		if sign.Log != "" {
			signs[event] = sign.wire()
		}
	}
	return signs
}

// Describe is the server at the version that it reports.
func (p *Profile) Describe(version string) cluster.Server {
	server := cluster.Server{Name: p.Name, Version: version, Claims: slices.Clone(p.Claims), Departures: slices.Clone(p.Departures)}
	for _, claim := range slices.Sorted(maps.Keys(p.ClaimsSince)) {
		if reached("v"+release.FindString(version), releases(p.ClaimsSince[claim])) && !slices.Contains(server.Claims, claim) {
			server.Claims = append(server.Claims, claim)
		}
	}
	for _, name := range p.Lacks {
		op, _ := opNamed(name)
		server.Lacks = append(server.Lacks, op)
	}
	return server
}
