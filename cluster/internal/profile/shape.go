package profile

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"strings"
	"text/template"

	"github.com/zabotage/zabotage/cluster"
)

// This file is for servers that are not configured, or asked for their role, as ZooKeeper is.

// Status says how to ask a server for its role: by an HTTP Path or a four-letter Word, on a Port.
// The rest are regular expressions for the answer. Version has the version as its first group.
type Status struct {
	Port     int    `yaml:"port"`
	Path     string `yaml:"path"`
	Word     string `yaml:"word"`
	Leader   string `yaml:"leader"`
	Follower string `yaml:"follower"`
	Version  string `yaml:"version"`
}

func isPort(port int) bool { return port > 0 && port <= math.MaxUint16 }

func (s *Status) validate() error {
	switch {
	case s == nil:
		return nil
	case !isPort(s.Port):
		return errors.New("status needs a port, from 1 to 65535")
	case (s.Word == "") == (s.Path == "") || s.Path != "" && s.Path[0] != '/':
		return errors.New("status needs one of word, such as mntr, and path, such as /metrics")
	case s.Leader == "" || s.Follower == "":
		return errors.New("status needs leader and follower: regular expressions for the answers of servers in those roles")
	}
	for _, pattern := range []string{s.Leader, s.Follower, s.Version} {
		if _, err := regexp.Compile(pattern); err != nil {
			return fmt.Errorf("status: %w", err)
		}
	}
	return nil
}

// Read says what an answer means. The status must be valid.
func (s *Status) Read(answer string) (role cluster.Role, version string) {
	find := func(pattern string) []string { return regexp.MustCompile("(?m)" + pattern).FindStringSubmatch(answer) }
	if match := find(s.Version); len(match) > 1 {
		version = match[1]
	}
	switch {
	case answer == "":
		return cluster.Unreachable, ""
	case find(s.Leader) != nil:
		return cluster.Leader, version
	case find(s.Follower) != nil:
		return cluster.Follower, version
	}
	return cluster.Looking, version
}

// RenderConfig fills in ConfigTemplate for a node. Settings are the keys that its zoo.cfg would have had.
func (p *Profile) RenderConfig(node int, peers []netip.Addr, settings map[string]string) (string, error) {
	type server struct {
		ID      int
		Address string
	}
	servers := make([]server, len(peers))
	for i, peer := range peers {
		servers[i] = server{i + 1, peer.String()}
	}
	var text strings.Builder
	parsed, err := template.New("configTemplate").Option("missingkey=zero").Parse(p.ConfigTemplate)
	if err == nil {
		err = parsed.Execute(&text, struct {
			server
			Nodes    []server
			Settings map[string]string
		}{servers[node-1], servers, settings})
	}
	return text.String(), err
}

func (p *Profile) validateTemplate() error {
	_, err := p.RenderConfig(1, []netip.Addr{netip.IPv4Unspecified()}, p.Config)
	return err
}
