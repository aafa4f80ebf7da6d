package rawclient

import (
	"strconv"
	"strings"

	"github.com/zabotage/zabotage/zk"
)

// Srvr is an answer to the srvr command. A server that takes no clients gives none of it.
type Srvr struct {
	Mode, Version string
	Zxid          zk.Zxid
}

// ParseSrvr reads what it can of an answer.
func ParseSrvr(answer string) Srvr {
	fields := map[string]string{}
	for line := range strings.Lines(answer) {
		key, value, _ := strings.Cut(line, ":")
		fields[key] = strings.TrimSpace(value)
	}
	version, _, _ := strings.Cut(fields["Zookeeper version"], ",")
	version = strings.TrimSuffix(strings.TrimSuffix(version, "${mvngit.commit.id}"), "-")
	zxid, _ := strconv.ParseUint(fields["Zxid"], 0, 64)
	return Srvr{Mode: fields["Mode"], Version: version, Zxid: zk.Zxid(zxid)}
}
