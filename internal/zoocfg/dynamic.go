package zoocfg

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/magiconair/properties"
	"github.com/moby/sys/atomicwriter"

	"github.com/zabotage/zabotage/internal/zoocfg/member"
)

const dynamicFileKey = "dynamicConfigFile"

// ClientAddresses says where to listen for clients once this server's line is self.
func (c *Config) ClientAddresses(self Member) (plain, secure string) {
	return follow(c.ClientAddress, self.ClientAddress), follow(c.SecureAddress, self.SecureAddress)
}

// follow keeps an address that a server's line leaves open, as a wildcard does.
func follow(current, listed string) string {
	host, port, _ := net.SplitHostPort(listed) // empty if listed is
	if _, currentPort, _ := net.SplitHostPort(current); listed == "" || isWildcard(host) && port == currentPort {
		return current
	}
	return listed
}

// StoreMembers writes a membership that includes this server to zoo.cfg.dynamic.VERSION,
// and points zoo.cfg at it. The zoo.cfg that had the server.N lines is kept as zoo.cfg.bak.
func (c *Config) StoreMembers(list member.List) error {
	if c.path == "" {
		return nil
	}
	path, err := filepath.EvalSymlinks(c.path)
	if err != nil {
		return err
	}
	if path, err = filepath.Abs(path); err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	old, err := readFile(path)
	if err != nil {
		return err
	}
	dynamicPath := fmt.Sprintf("%s.dynamic.%x", path, int64(list.Version))
	text, wasStatic, err := c.pointAt(old, dynamicPath, list)
	if err != nil {
		return err
	}
	if err := atomicwriter.WriteFile(dynamicPath, []byte(list.Lines()), info.Mode()); err != nil {
		return err
	}
	// Settings from the environment can clash with the new file, and the server must still start.
	if _, err := loadText(path, text, c.getenv); err != nil || bytes.Equal(text, old) {
		return err
	}
	if wasStatic {
		if err := atomicwriter.WriteFile(path+".bak", old, info.Mode()); err != nil {
			return err
		}
	}
	return atomicwriter.WriteFile(path, text, info.Mode())
}

// pointAt returns zoo.cfg without what the dynamic file overrules.
func (c *Config) pointAt(old []byte, dynamicPath string, list member.List) (text []byte, wasStatic bool, err error) {
	keys, err := parseProperties(c.path, old)
	if err != nil {
		return nil, false, err
	}
	for _, key := range keys.Keys() {
		if strings.HasPrefix(key, memberPrefix) {
			wasStatic = true
			keys.Delete(key)
		}
	}
	keys.Delete("peerType")
	self, _ := list.Find(c.Node.ID)
	plain, secure := c.ClientAddresses(self)
	for key, moved := range map[string]bool{"clientPort": plain != c.ClientAddress, "secureClientPort": secure != c.SecureAddress} {
		if moved {
			keys.Delete(key)
			keys.Delete(key + "Address")
		}
	}
	if _, _, err := keys.Set(dynamicFileKey, dynamicPath); err != nil {
		return nil, false, err
	}
	var out bytes.Buffer
	keys.WriteSeparator = "="
	_, err = keys.WriteComment(&out, "# ", properties.UTF8)
	return out.Bytes(), wasStatic, err
}
