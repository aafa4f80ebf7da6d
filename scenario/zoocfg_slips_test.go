package scenario

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAZooCfgsSlipsAreNamed(t *testing.T) {
	for _, line := range []string{"tickTime=2000 # ms", "forceSync=no\t# fast", "server.4=d:1:2:observer # new"} {
		_, err := readZooCfg(t, "dataDir=/data\n"+line)
		assert.Regexp(t, "zoo.cfg:2: .*a comment must be on a line of its own", err, line)
	}

	z, err := readZooCfg(t, "server.1=a:1:2\nserver.1=b:1:2\nserver.1=c:1:2\n")
	require.NoError(t, err)
	assert.Equal(t, 1, z.Nodes)
	assert.Contains(t, z.Changes[0], "server.1 is repeated, 3 times")
}

func TestAZooCfgFromWindowsIsReadAsMeant(t *testing.T) {
	for _, dir := range []string{`C:\users\zk\data`, `D:\temp\`, `..\users`, `\\files\users`, `C:\\users\\zk`, `C\:\\users`} {
		z, err := readZooCfg(t, "dataDir="+dir+"\r\ntickTime=500\r\n")
		require.NoError(t, err, dir)
		assert.Equal(t, map[string]string{"tickTime": "500"}, z.Config, dir)
	}
}
