package zoocfg_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/zabotage/zabotage/internal/zoocfg"
	"github.com/zabotage/zabotage/internal/zoocfg/nodecfg"
)

type files = map[string]string

const (
	standalone = "dataDir=.\nclientPort=2181\n"
	members    = "server.1=a:2888:3888\nserver.2=b:2888:3888:participant;2181\nserver.3=[::1]:2888:3888:observer;c:2182\n"
)

// inFolder moves the test to a new folder with these files.
func inFolder(t *testing.T, contents files) {
	t.Chdir(t.TempDir())
	for name, text := range contents {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
}

func environment(variables map[string]string) func(string) string {
	return func(name string) string { return variables[name] }
}

func load(t *testing.T, contents files) (*zoocfg.Config, error) {
	inFolder(t, contents)
	return zoocfg.Load("zoo.cfg", environment(nil))
}

func TestAnEnsemblesFile(t *testing.T) {
	c, err := load(t, files{"myid": " 2 \r\n", "zoo.cfg": members + `dataDir=.
dataLogDir=/log
tickTime=500
maxSessionTimeout=-1
jute.maxbuffer=0x200000
autopurge.purgeInterval=30m
autopurge.snapRetainCount=5
forceSync=no
extendedTypesEnabled=TRUE
4lw.commands.whitelist=ruok, mntr
metricsProvider.className=org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider
admin.enableServer=false
`})
	require.NoError(t, err)
	want := nodecfg.Defaults()
	want.ID, want.Voters, want.Observers, want.DataDir, want.LogDir = 2, []int{1, 2}, []int{3}, ".", "/log"
	want.Tick, want.MaxFrame, want.RetainSnapshots, want.NoSync, want.Store.ExtendedTypes = 500*time.Millisecond, 2<<20, 5, true, true
	want.Store.Config = "server.1=a:2888:3888:participant\nserver.2=b:2888:3888:participant;0.0.0.0:2181\n" +
		"server.3=[::1]:2888:3888:observer;c:2182\nversion=0"
	require.Equal(t, want, c.Node)
	require.Equal(t, []string{"0.0.0.0:2181", ":7000"}, []string{c.ClientAddress, c.MetricsAddress})
	require.Equal(t, []string{"ruok", "mntr"}, c.Words)
	require.Empty(t, c.Warnings)
}

func TestEverySpellingOfAFileMeansTheSame(t *testing.T) {
	const clean = "# café\ndataDir=/données\nclientPort=2181\n4lw.commands.whitelist=ruok,mntr\n"
	want, err := load(t, files{"zoo.cfg": clean})
	require.NoError(t, err)
	require.Equal(t, "/données", want.Node.DataDir)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"byte order mark":     "\ufeff" + clean,
		"UTF-16":              utf16,
		"Latin-1 comment":     strings.Replace(clean, "café", "caf\xe9", 1),
		"no final newline":    strings.TrimSpace(clean),
		"spaces":              strings.NewReplacer("=", " = ", "\n", " \t\n\n  ").Replace(clean),
		"colons":              strings.ReplaceAll(clean, "=", ": "),
		"no separator":        strings.ReplaceAll(clean, "=", " "),
		"CRLF, continued":     strings.NewReplacer("\n", "\r\n", ",", ",\\\r\n   ").Replace(clean),
		"escapes":             strings.Replace(clean, "données", `donn\u00e9es`, 1),
		"last duplicate wins": "clientPort=1\n! another comment\n" + clean,
	} {
		got, err := load(t, files{"zoo.cfg": text})
		require.NoError(t, err, name)
		require.Equal(t, want, got, name)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range []struct{ text, complaint string }{
		{"clientPort=2181", "dataDir: is required"},
		{"DataDir=.", "keys are case-sensitive, and the file has DataDir"},
		{standalone + "Server.1=a:1:2", "keys are case-sensitive: write server.1"},
		{"dataDir=.", "clientPort: is required"},
		{standalone + "tickTime=2s", "tickTime=2s: must be a whole number from 1"},
		{standalone + "tickTime=2000 # ms", "a comment must be on a line of its own"},
		{standalone + `dataLogDir="/log"`, "without quotes"},
		{standalone + "dataLogDir=/donn\xe9es", "is not UTF-8"},
		{standalone + "minSessionTimeout=999999", "is above maxSessionTimeout"},
		{standalone + "initLimit=y\nsyncLimit=x", "initLimit=y: must be a whole number from 1 to 1000000\nsyncLimit=x"},
		{standalone + "server.1=a:2888", "server.1=a:2888: must be host:quorumPort:electionPort"},
		{standalone + "server.1=a:2888:99999", "ports from 1 to 65535"},
		{standalone + "server.-1=a:1:2", "other than -1"},
		{standalone + "tickTime=0", "must be a whole number from 1"},
		{standalone + `dataLogDir=C:\users\zk\`, `dataLogDir=C:\users\zk\: is a Windows path`},
		{standalone + `dataLogDir=zk\users`, "a backslash starts an escape"},
		{standalone + "server.1=a:1:2:observer\nserver.2=b:1:2:observer", "at least one must vote"},
		{standalone + "server.1=a:1:2\nserver.4=b:1:2", "myid: says 2, but there is no server.2 line"},
		{members + "dataDir=.\nclientPort=2182", "disagrees with 0.0.0.0:2181"},
		{members + "dataDir=elsewhere", "myid: is missing"},
		{members + "dataDir=.\ndynamicConfigFile=myid", "belongs in the dynamicConfigFile"},
		{standalone + "dynamicConfigFile=empty", "lists no servers"},
		{standalone + "dynamicConfigFile=absent", "no such file"},
		{standalone + "secureClientPort=2281", "ssl.keyStore.location: is required for TLS"},
		{standalone + "sslQuorum=true\nssl.quorum.keyStore.location=myid\nssl.quorum.keyStore.type=JKS", "cannot be read with ssl.quorum.keyStore.password"},
		{standalone + "sslQuorum=true\nssl.quorum.keyStore.location=myid", "must hold a certificate chain"},
		{standalone + strings.Repeat("#", 1<<20), "too long"},
	} {
		_, err := load(t, files{"zoo.cfg": c.text, "myid": "2", "empty": ""})
		require.ErrorContains(t, err, "zoo.cfg: ")
		require.ErrorContains(t, err, c.complaint)
	}
}

func TestProtectionThatZabdLacksStopsTheStart(t *testing.T) {
	for _, line := range []string{
		"authProvider.1=com.example.OwnProvider", "ssl.authProvider=own",
		"requireClientAuthScheme=sasl", "sessionRequireClientSASLAuth=true", "quorum.auth.enableSasl=True",
		"kerberos.removeHostFromPrincipal=true", "ssl.ocsp=true",
		"DigestAuthenticationProvider.digestAlg=SHA-256", "group.1=1:2:3", "enforce.auth.enabled=true\nenforce.auth.schemes=sasl",
	} {
		_, err := load(t, files{"zoo.cfg": standalone + line})
		require.Regexp(t, "zabd (lacks|has only)", err, line)
	}
	_, err := load(t, files{"zoo.cfg": standalone + "quorum.auth.enableSasl=false"})
	require.NoError(t, err)
	_, err = load(t, files{"zoo.cfg": standalone + "quorum.auth.enableSasl=true"})
	require.ErrorContains(t, err, "sslQuorum")
}

func TestEachIgnoredKeyGetsOneWarning(t *testing.T) {
	c, err := load(t, files{"zoo.cfg": standalone + "preAllocSize=1\npreAllocSize=2\nticktime=5\naudit.enable=true\nzookeeper.skipACL=yes"})
	require.NoError(t, err)
	require.Equal(t, []string{
		"audit.enable is ignored: zabd does not have this feature",
		"preAllocSize is ignored",
		"ticktime is ignored: did you mean tickTime?",
		"zookeeper.skipACL is ignored: did you mean skipACL?",
	}, c.Warnings)
}

func TestMembersMayComeFromADynamicFile(t *testing.T) {
	c, err := load(t, files{"zoo.cfg": "dataDir=.\ndynamicConfigFile=zoo.cfg.dynamic.10000000a", "zoo.cfg.dynamic.10000000a": members, "myid": "3"})
	require.NoError(t, err)
	require.Equal(t, "c:2182", c.ClientAddress)
	require.True(t, strings.HasSuffix(c.Node.Store.Config, ";c:2182\nversion=10000000a"), c.Node.Store.Config)
}

func TestOneServerIsStandaloneUnlessToldOtherwise(t *testing.T) {
	const text = "dataDir=.\nserver.7=a:1:2;2181\n"
	c, err := load(t, files{"zoo.cfg": text})
	require.NoError(t, err)
	require.Empty(t, c.Members)

	c, err = load(t, files{"zoo.cfg": text + "standaloneEnabled=false", "myid": "7"})
	require.NoError(t, err)
	require.Equal(t, []int{7}, c.Node.Voters)
}

func TestTheOfficialImagesVariables(t *testing.T) {
	inFolder(t, files{"conf/zoo.cfg": standalone + "tickTime=123", "stored/myid": "3"})
	variables := map[string]string{
		"ZOO_CONF_DIR": ".", "ZOO_DATA_DIR": "new", "ZOO_MY_ID": "2", "ZOO_SERVERS": members, "ZOO_SYNC_LIMIT": "9",
		"ZOO_CFG_EXTRA": "snapCount=50 enforceQuota=true", "JVMFLAGS": "-Xmx1g -Djute.maxbuffer=4096 -Dzookeeper.snapCount=7",
	}
	c, err := zoocfg.FromEnvironment(environment(variables))
	require.NoError(t, err)
	n := c.Node
	require.Equal(t, []int{2, 5, 9, 50, 4096}, []int{n.ID, n.InitLimit, n.SyncLimit, n.SnapCount, n.MaxFrame})
	require.Equal(t, []any{2 * time.Second, "/datalog", true, false}, []any{n.Tick, n.LogDir, n.Store.EnforceQuota, c.IDIsStored})
	require.Empty(t, c.Warnings)

	variables["ZOO_DATA_DIR"] = "stored"
	c, err = zoocfg.FromEnvironment(environment(variables))
	require.NoError(t, err)
	require.Equal(t, 3, c.Node.ID, "myid wins")
	require.Len(t, c.Warnings, 1)

	variables["ZOO_CONF_DIR"] = "conf"
	c, err = zoocfg.FromEnvironment(environment(variables))
	require.NoError(t, err)
	require.Equal(t, 123*time.Millisecond, c.Node.Tick, "a zoo.cfg wins")
}

func TestTuningNeedsNoFiles(t *testing.T) {
	cfg, warnings, err := zoocfg.Tuning(map[string]string{"tickTime": "200", "dataDir": "/x", "server.1": "a:1:2", "maxClientCnxns": "0", "what": "1"})
	require.NoError(t, err)
	want := nodecfg.Defaults()
	want.Tick = 200 * time.Millisecond
	require.Equal(t, want, cfg)
	require.Equal(t, []string{"what is ignored"}, warnings)
}
