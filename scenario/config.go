package scenario

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/zabotage/zabotage/internal/suggest"
)

// setAside are the settings that a run cannot take as they are, and what it does instead.
var setAside = []struct {
	keys    *regexp.Regexp
	instead string
}{
	{regexp.MustCompile(`(?i)password|passphrase|secret|superDigest|superUser|keytab|credential|token`), "secrets stay out of the run and its folder"},
	{regexp.MustCompile(`^(server\.\d+|peerType|dynamicConfigFile|version)$`), "the run has servers of its own, in the same roles"},
	{regexp.MustCompile(`^(dataDir|dataLogDir)$|(Dir|File|Path|\.location)$`), "the run uses paths of its own"},
	{regexp.MustCompile(`^(clientPort|clientPortAddress|observerMasterPort|quorumListenOnAllIPs|multiAddress\..*)$`), "the run uses addresses of its own"},
	{regexp.MustCompile(`^(ssl|secureClientPort|client\.portUnification|portUnification|client\.certReload|fips-mode)`), "the run does not use TLS"},
	{regexp.MustCompile(`^(quorum\.auth\.|authProvider\.|kerberos\.|jaasLoginRenew|java\.security\.|ensembleAuthName|requireClientAuthScheme|sessionRequireClientSASLAuth|enforce\.auth\.)`),
		"the run's clients and servers do not log in"},
	{regexp.MustCompile(`^(admin\.|metricsProvider\.)`), "the run opens no admin or metrics port"},
	{regexp.MustCompile(`^maxClientCnxns$`), "all of the run's clients come from one address, so it sets no limit"},
	{regexp.MustCompile(`^4lw\.commands\.whitelist$`), "the run allows the four-letter words that it needs"},
}

func setAsideBecause(key string) string {
	for _, rule := range setAside {
		if rule.keys.MatchString(key) {
			return rule.instead
		}
	}
	return ""
}

var weightedQuorum = regexp.MustCompile(`^(group|weight)\.\d+$|^oraclePath$`)

// unjudgeable says why the checkers cannot judge a server with this setting, or is empty.
func unjudgeable(key, value string) string {
	on := strings.EqualFold(value, "true") || strings.EqualFold(value, "yes")
	switch {
	case key == "readonlymode.enabled" && on:
		return "a read-only server answers without a quorum, from any old state"
	case (key == "localSessionsEnabled" || key == "localSessionsUpgradingEnabled") && on:
		return "local sessions are not replicated, so they break the rules for sessions"
	case key == "leaderServes" && value == "no":
		return "every server's data is read back at the end, the leader's too"
	case key == "throttled_op_wait_time" && value != "0":
		return "a throttled request is refused outside the order of writes"
	case weightedQuorum.MatchString(key):
		return "faults and deadlines assume that a quorum is a majority of the voters"
	}
	return ""
}

// numberSettings are whole numbers to every server. What else a server requires of them is for it to say.
var numberSettings = []string{
	"tickTime", "initLimit", "syncLimit", "minSessionTimeout", "maxSessionTimeout", "snapCount", "snapSizeLimitInKb", "preAllocSize",
	"commitLogCount", "globalOutstandingLimit", "autopurge.snapRetainCount", "jute.maxbuffer", "testingonly.initialZxid", "cnxTimeout",
	"zabd.commitLogBytes", "zabd.chunkBytes", "zabd.segmentBytes",
}

// commonSettings are those whose misspelling is caught. Any other key is passed on, as servers know many more.
var commonSettings = append([]string{"forceSync", "autopurge.purgeInterval", "reconfigEnabled", "standaloneEnabled", "syncEnabled", "extendedTypesEnabled"}, numberSettings...)

var (
	validSetting  = regexp.MustCompile(`^[\w.-]+$`)
	wholeNumber   = regexp.MustCompile(`^[-+]?(\d+|0[xX][[:xdigit:]]+)$`)
	inlineComment = regexp.MustCompile(`\s#`)
)

func checkConfig(config map[string]string, p *problems) {
	for _, key := range slices.Sorted(maps.Keys(config)) {
		value, path := config[key], at("config", key)
		meant := suggest.Closest(strings.TrimPrefix(key, "zookeeper."), commonSettings)
		switch {
		case inlineComment.MatchString(value):
			p.add(path, "%.60s: a comment must be on a line of its own, or a server takes it as part of the value", key)
		case !validSetting.MatchString(key) || strings.ContainsFunc(value, unicode.IsControl):
			p.add(path, "%.60q is not a zoo.cfg key with a value on one line", key)
		case unjudgeable(key, value) != "":
			p.add(path, "the checkers cannot judge a server with %s=%s: %s. Remove it", key, value, unjudgeable(key, value))
		case setAsideBecause(key) != "":
			p.add(path, "remove %s: %s", key, setAsideBecause(key))
		case meant != "" && meant != key:
			p.add(path, "unknown setting %q (did you mean %q?): a server would ignore it", key, meant)
		case key == "forceSync" && value != "yes" && value != "no":
			p.add(path, "forceSync must be yes or no: ZooKeeper takes any other word, %q too, as yes", value)
		default:
			checkLimit(key, value, p)
		}
	}
}

// timingLimits bound the settings that a run's own lengths are counted in.
var timingLimits = map[string]int{"tickTime": 60_000, "initLimit": 100_000, "syncLimit": 10_000}

func checkLimit(key, value string, p *problems) {
	limit, limited := timingLimits[key]
	if n, err := strconv.Atoi(value); limited && (err != nil || n < 1 || n > limit) {
		unit := map[bool]string{true: "milliseconds", false: "ticks"}[key == "tickTime"]
		p.add(at("config", key), "%s must be a whole number of %s from 1 to %d, not %.60q", key, unit, limit, value)
	} else if slices.Contains(numberSettings, key) && !wholeNumber.MatchString(value) {
		p.add(at("config", key), "%s must be a whole number, not %.60q", key, value)
	}
}
