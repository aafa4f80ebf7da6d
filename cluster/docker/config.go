package docker

import (
	"bytes"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/cluster/docker/internal/sidecar"
)

// settings are the profile's, then the run's, then those that the harness depends on.
func (l layout) settings(node int, peers []netip.Addr) map[string]string {
	p := l.server.profile
	// All clients arrive from one address.
	keys := map[string]string{"tickTime": "2000", "initLimit": "10", "syncLimit": "5", "maxClientCnxns": "0"}
	maps.Copy(keys, p.Config)
	maps.Copy(keys, l.spec.Config)
	maps.Copy(keys, map[string]string{
		"dataDir": p.DataDir, "clientPort": strconv.Itoa(l.clientPort()), "4lw.commands.whitelist": "*",
	})
	if p.DataLogDir != "" {
		keys["dataLogDir"] = p.DataLogDir
	}
	for i, peer := range peers {
		address := fmt.Sprintf("%s:%d:%d", peer, sidecar.QuorumPort, sidecar.ElectionPort)
		if i >= l.spec.Nodes-l.spec.Observers {
			address += ":observer"
		}
		if l.needs(cluster.Reconfiguration) {
			address += fmt.Sprint(";", l.clientPort())
			maps.Copy(keys, reconfigSettings())
		}
		if len(peers) > 1 || l.needs(cluster.Reconfiguration) {
			keys[fmt.Sprint("server.", i+1)] = address
		}
	}
	if node > l.spec.Nodes-l.spec.Observers {
		keys["peerType"] = "observer"
	}
	return keys
}

func (l layout) zooConfig(node int, peers []netip.Addr) string {
	keys := l.settings(node, peers)
	var text bytes.Buffer
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		fmt.Fprintf(&text, "%s=%s\n", escapeProperty(key, " =:#!"), escapeProperty(keys[key], ""))
	}
	return text.String()
}

// escapeProperty keeps text from being read as a properties file's syntax. The usual
// library would also put spaces around the equals sign, which zkServer.sh misreads.
func escapeProperty(text, special string) string {
	var escaped strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if r := rune(unit); r < ' ' || r > '~' || r == '\\' || strings.ContainsRune(special, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}
