package zoocfg_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/zoocfg"
	"github.com/zabotage/zabotage/internal/zoocfg/member"
)

func TestStoredMembersAreWhatTheNextStartReads(t *testing.T) {
	const servers = "server.1=a:1:2\r\nserver.2=b:1:\\\r\n  2\r\n"
	for name, c := range map[string]struct{ flags, line, client string }{
		"a wildcard keeps the narrower address": {"", "server.1=a:1:2;2181", "127.0.0.1:2181"},
		"a new port overrules clientPort":       {"", "server.1=a:1:2;a:2182", "a:2182"},
		"JVMFLAGS would clash":                  {"-Dzookeeper.clientPort=2181", "server.1=a:1:2;a:2182", ""},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			path := filepath.Join(dir, "zoo.cfg")
			text := "\ufeffreconfigEnabled=true\r\nclientPort=2181\r\nclientPortAddress=127.0.0.1\r\ndataDir=" + dir + "/é ${x}\r\n" + servers
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
			getenv := func(name string) string { return map[string]string{"ZOO_MY_ID": "1", "JVMFLAGS": c.flags}[name] }
			before, err := zoocfg.Load(path, getenv)
			require.NoError(t, err)
			list, err := member.ParseList(c.line + "\nserver.3=c:1:2\nversion=200000003")
			require.NoError(t, err)

			stored := before.StoreMembers(list)
			after, err := zoocfg.Load(path, getenv)
			require.NoError(t, err)
			if c.client == "" {
				require.ErrorContains(t, stored, "disagrees")
				require.Equal(t, before.Members, after.Members)
				return
			}
			require.NoError(t, stored)
			require.Equal(t, []string{list.String(), c.client, before.Node.DataDir}, []string{after.Node.Store.Config, after.ClientAddress, after.Node.DataDir})
			backup, err := os.ReadFile(path + ".bak")
			require.NoError(t, err)
			require.Equal(t, text, string(backup))
			info, err := os.Stat(path)
			require.NoError(t, err)
			require.EqualValues(t, 0o600, info.Mode().Perm())
		})
	}
}
