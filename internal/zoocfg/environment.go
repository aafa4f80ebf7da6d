package zoocfg

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	myIDVariable    = "ZOO_MY_ID"
	confDirVariable = "ZOO_CONF_DIR"
	serversVariable = "ZOO_SERVERS"
	extraVariable   = "ZOO_CFG_EXTRA"
)

// imageVariables are those that stand for one key each, with the official image's defaults.
var imageVariables = []struct{ name, key, fallback string }{
	{"ZOO_DATA_DIR", "dataDir", "/data"},
	{"ZOO_DATA_LOG_DIR", "dataLogDir", "/datalog"},
	{"ZOO_TICK_TIME", "tickTime", "2000"},
	{"ZOO_INIT_LIMIT", "initLimit", "5"},
	{"ZOO_SYNC_LIMIT", "syncLimit", "2"},
	{"ZOO_MAX_CLIENT_CNXNS", "maxClientCnxns", "60"},
	{"ZOO_STANDALONE_ENABLED", "standaloneEnabled", "true"},
	{"ZOO_ADMINSERVER_ENABLED", "admin.enableServer", "false"},
	{"ZOO_AUTOPURGE_PURGEINTERVAL", "autopurge.purgeInterval", "0"},
	{"ZOO_AUTOPURGE_SNAPRETAINCOUNT", "autopurge.snapRetainCount", "3"},
	{"ZOO_4LW_COMMANDS_WHITELIST", "4lw.commands.whitelist", ""},
}

// ErrNoEnvironment reports that no ZOO_* variable is set, and /conf/zoo.cfg does not exist.
var ErrNoEnvironment = errors.New("no zoo.cfg is named, and no ZOO_* variable is set")

// FromEnvironment configures a server as ZooKeeper's official image does: from
// zoo.cfg in ZOO_CONF_DIR if that exists, and otherwise from the other variables.
func FromEnvironment(getenv func(string) string) (*Config, error) {
	withID := func(name string) string {
		if name == myIDVariable {
			return cmp.Or(getenv(name), "1")
		}
		return getenv(name)
	}
	path := filepath.Join(cmp.Or(getenv(confDirVariable), "/conf"), "zoo.cfg")
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return Load(path, withID)
	}

	names := []string{myIDVariable, confDirVariable, serversVariable, extraVariable}
	keys := map[string]string{}
	for _, v := range imageVariables {
		names = append(names, v.name)
		if value := getenv(v.name); value != "" {
			keys[v.key] = value
		}
	}
	if !slices.ContainsFunc(names, func(name string) bool { return getenv(name) != "" }) {
		return nil, ErrNoEnvironment
	}
	lines := strings.Fields(getenv(serversVariable) + " " + getenv(extraVariable))
	for _, line := range lines {
		key, value, ok := strings.Cut(line, "=")
		if !ok {
			return nil, errors.New(serversVariable + " and " + extraVariable + " hold key=value pairs between spaces, and " + line + " is not one")
		}
		keys[key] = value
	}
	addJavaProperties(keys, getenv)
	addImageDefaults(keys, getenv)
	return build("the ZOO_* variables", keys, Repeats([]byte(strings.Join(lines, "\n"))), withID)
}

func addImageDefaults(keys map[string]string, getenv func(string) string) {
	for _, v := range imageVariables {
		keys[v.key] = cmp.Or(keys[v.key], v.fallback)
	}
	if getenv(serversVariable)+keys[memberPrefix+"1"]+keys["dynamicConfigFile"] == "" {
		keys[memberPrefix+"1"] = "localhost:2888:3888;" + cmp.Or(keys["clientPort"], "2181")
	}
}

// onlyFromFlags are the properties that ZooKeeper cannot take from zoo.cfg.
var onlyFromFlags = []string{"jute.maxbuffer", "znode.container.checkIntervalMs"}

// addJavaProperties adds the -D options that ZooKeeper's start script would pass.
// The last of them wins, and zoo.cfg over all, as they do there.
func addJavaProperties(keys map[string]string, getenv func(string) string) {
	flags := map[string]string{}
	for flag := range strings.FieldsSeq(getenv("SERVER_JVMFLAGS") + " " + getenv("JVMFLAGS")) {
		if property, isProperty := strings.CutPrefix(flag, "-D"); isProperty {
			key, value, _ := strings.Cut(strings.TrimPrefix(property, "zookeeper."), "=")
			flags[key] = value
		}
	}
	for key, value := range flags {
		if _, set := keys[key]; !set || slices.Contains(onlyFromFlags, key) {
			keys[key] = value
		}
	}
}
