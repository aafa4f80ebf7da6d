package zoocfg_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/zoocfg"
)

// Apache ZooKeeper starts on every configuration in this file.

func TestAnyValueThatApacheTakesIsTakenWithAWarning(t *testing.T) {
	for line, want := range map[string]string{
		"jute.maxbuffer=0x7fffffff":                     "is taken as 209715200",
		"jute.maxbuffer=100":                            "is taken as 1024",
		"jute.maxbuffer=4M":                             "must be a whole number",
		"tickTime=7200000":                              "is taken as 3600000",
		"initLimit=0":                                   "is taken as the default, 10",
		"syncLimit=2000000000":                          "is taken as 1000000",
		"minSessionTimeout=0":                           "is taken as 1",
		"maxClientCnxns=-1":                             "is taken as 0",
		"maxCnxns=-1":                                   "is taken as 0",
		"snapCount=0":                                   "is taken as 1",
		"snapCount=1000 # small":                        "a comment must be on a line of its own",
		"commitLogCount=-5":                             "is taken as 0",
		"globalOutstandingLimit=0":                      "is taken as 1",
		"autopurge.snapRetainCount=-1":                  "is taken as 3",
		"forceSync=false":                               "must be yes or no",
		"skipACL=true":                                  "must be no or yes",
		"admin.enableServer=no":                         "must be false or true",
		"extendedTypesEnabled=1":                        "must be false or true",
		"metricsProvider.httpPort=off":                  "is ignored",
		"snapSizeLimitInKb=9223372036854775807":         "is taken as",
		"DigestAuthenticationProvider.superDigest=nope": "must be user:digest",
		"server.1=a:1:2\nserver.2=a:1:3":                "has the same address",
		"server.2=a:1:2\nserver.02=b:1:2":               "has the same id",
	} {
		c, err := load(t, files{"zoo.cfg": standalone + line, "myid": "2"})
		require.NoError(t, err, line)
		require.Len(t, c.Warnings, 1, line)
		require.Contains(t, c.Warnings[0], want)
		require.False(t, c.Node.NoSync || c.Node.Store.SkipACL, line)
	}
	_, _, err := zoocfg.Tuning(map[string]string{"snapCount": "many"})
	require.Error(t, err, "a scenario's mistake is not forgiven")
}

func TestAnyIDThatApacheTakes(t *testing.T) {
	const lines = "server.-7=a:1:2:participant\nserver.0=b:1:2:participant\nserver.256=c:1:2:participant\nserver.9000000000=d:1:2:participant\n"
	for _, id := range []int{-7, 0, 256, 9000000000} {
		c, err := load(t, files{"zoo.cfg": standalone + lines, "myid": fmt.Sprint(id)})
		require.NoError(t, err)
		require.Equal(t, id, c.Node.ID)
		require.Equal(t, lines+"version=0", c.Node.Store.Config)
	}
}

func TestAMemberNeedsNoClientPort(t *testing.T) {
	c, err := load(t, files{"zoo.cfg": "dataDir=.\n" + members, "myid": "1"})
	require.NoError(t, err)
	require.Empty(t, c.ClientAddress)
	require.Contains(t, c.Warnings[0], "serves no clients")
}

func TestARepeatedServerIsNamedWhereverItIsListed(t *testing.T) {
	const thrice = "server.1=a:1:2\nserver.1=b:1:2\r\n  server.1=c:1:2\n"
	inFolder(t, files{"static.cfg": standalone + thrice, "dynamic.cfg": standalone + "dynamicConfigFile=members", "members": thrice})
	for _, read := range []func() (*zoocfg.Config, error){
		func() (*zoocfg.Config, error) { return zoocfg.Load("static.cfg", environment(nil)) },
		func() (*zoocfg.Config, error) { return zoocfg.Load("dynamic.cfg", environment(nil)) },
		func() (*zoocfg.Config, error) {
			return zoocfg.FromEnvironment(environment(map[string]string{"ZOO_CONF_DIR": ".", "ZOO_SERVERS": thrice, "ZOO_CFG_EXTRA": "clientPort=1"}))
		},
	} {
		c, err := read()
		require.NoError(t, err)
		require.Len(t, c.Warnings, 1)
		require.Contains(t, c.Warnings[0], "server.1 is repeated, 3 times")
	}
}

func TestJavaFlagsBeatTheImagesDefaultsButNotItsVariables(t *testing.T) {
	inFolder(t, files{"conf/zoo.cfg": standalone + "jute.maxbuffer=2048\nsnapCount=5"})
	variables := map[string]string{
		"ZOO_CONF_DIR": ".", "ZOO_MY_ID": "1", "ZOO_SYNC_LIMIT": "9",
		"JVMFLAGS": "-Xmx256m -Dzookeeper.4lw.commands.whitelist=ruok,mntr -Dzookeeper.maxClientCnxns=7 -Dzookeeper.syncLimit=3 " +
			"-Dzookeeper.clientPort=2199 -Djute.maxbuffer=4096 -Dzookeeper.snapCount=7",
	}
	c, err := zoocfg.FromEnvironment(environment(variables))
	require.NoError(t, err)
	require.Equal(t, []any{[]string{"ruok", "mntr"}, 7, 9, "0.0.0.0:2199"}, []any{c.Words, c.MaxPerIP, c.Node.SyncLimit, c.ClientAddress})

	c, err = zoocfg.Load("conf/zoo.cfg", environment(variables))
	require.NoError(t, err)
	require.Equal(t, []int{4096, 5}, []int{c.Node.MaxFrame, c.Node.SnapCount}, "Apache reads jute.maxbuffer only from a flag")
}
