package agent

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

// A server with reconfig enabled keeps its membership in its configuration, or in a file that this names.
var (
	memberLines = regexp.MustCompile(`(?m)^(server\.\d+|peerType|dynamicConfigFile)=.*\n`)
	dynamicLine = regexp.MustCompile(`(?m)^dynamicConfigFile=(.*)$`)
)

func contentOf(file string) string {
	text, _ := os.ReadFile(file) // what is wrong with it is for the server to say
	return string(text)
}

// withStoredMembers keeps a new configuration from undoing the changes of membership in the file that it will replace.
func withStoredMembers(config, file string) string {
	return memberLines.ReplaceAllString(config, "") + strings.Join(memberLines.FindAllString(contentOf(file), -1), "")
}

// rejoin does what an operator must for a server that has been removed, and that Apache would refuse
// to start: it lists the members that the server last knew, and the server itself.
func (a *agent) rejoin() error {
	config := contentOf(a.setup.ConfigFile)
	dynamic := dynamicLine.FindStringSubmatch(config)
	if dynamic == nil {
		return nil
	}
	own, members := regexp.MustCompile(fmt.Sprintf(`(?m)^server\.%d=.*\n`, a.setup.Node)), contentOf(dynamic[1])+"\n"
	if running, _, _ := a.server.State(); running || own.MatchString(members) {
		return nil
	}
	config = memberLines.ReplaceAllString(config, "") + strings.Join(memberLines.FindAllString(members, -1), "")
	return os.WriteFile(a.setup.ConfigFile, []byte(config+own.FindString(a.setup.Files[a.setup.ConfigFile])), 0o644)
}
