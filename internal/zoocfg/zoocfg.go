// Package zoocfg reads zabd's configuration: ZooKeeper's zoo.cfg, myid, and
// the environment variables of its official image.
package zoocfg

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/zabotage/zabotage/internal/zoocfg/nodecfg"
)

// maxFileBytes is far above any real configuration, and stops a wrong path from being read for long.
const maxFileBytes = 1 << 20

// Config is all that one zabd process is told.
type Config struct {
	Node nodecfg.Config
	// Members is the ensemble in order of id. It is empty for a standalone server.
	Members []Member
	// IDIsStored says whether myid exists. If not, an ensemble's member took its id from the environment.
	IDIsStored bool

	// The addresses to listen on. An empty one is not served.
	ClientAddress, SecureAddress, MetricsAddress string
	// QuorumOnAllIPs makes the quorum port listen on every interface.
	QuorumOnAllIPs bool
	// ClientTLS is set if SecureAddress is, and QuorumTLS by sslQuorum.
	ClientTLS, QuorumTLS *TLS
	// MaxPerIP and MaxConnections limit client connections. Zero is no limit.
	MaxPerIP, MaxConnections int
	// Words is the four-letter words allowed besides srvr, where "*" is all.
	Words []string

	LogLevel slog.Level
	LogJSON  bool
	// Profiling serves Go's profiles beside the metrics.
	Profiling bool

	// Warnings has one line for each setting that is not taken as written.
	Warnings []string

	// path is empty unless the configuration came from a file, which was read with getenv.
	path   string
	getenv func(string) string
}

// Self returns this server's entry in Members, if it has one.
func (c *Config) Self() (Member, bool) { return c.Member(c.Node.ID) }

// Member finds a server by its id.
func (c *Config) Member(id int) (Member, bool) {
	for _, m := range c.Members {
		if m.ID == id {
			return m, true
		}
	}
	return Member{}, false
}

// Parse reads the keys of a Java properties file. Name is for errors.
func Parse(name string, text []byte) (map[string]string, error) {
	parsed, err := parseProperties(name, text)
	if err != nil {
		return nil, err
	}
	keys := parsed.Map()
	for key, value := range keys {
		keys[key] = strings.TrimSpace(value)
	}
	return keys, nil
}

func parseProperties(name string, text []byte) (*properties.Properties, error) {
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s: is over %d bytes, too long for a configuration", name, maxFileBytes)
	}
	text, err := plainText(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes(escapeWindowsPaths(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w (a backslash starts an escape: write two for one, or / in a path)", name, err)
	}
	return parsed, nil
}

// plainText also changes the ends of lines, because the library ends a continued line at a carriage return.
func plainText(text []byte) ([]byte, error) {
	text, err := decode(text)
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))), err
}

func decode(text []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), text)
	return text, err
}

// Tuning reads the part of a node's configuration that does not say who or where
// it is. The other keys of zoo.cfg are checked, and left out of the result.
// Unlike Load it forgives no value, so that a test never runs on a default by mistake.
func Tuning(keys map[string]string) (cfg nodecfg.Config, warnings []string, err error) {
	r := newReader(keys)
	c := r.settings()
	for _, key := range r.withPrefix(memberPrefix) {
		r.text(key)
	}
	for _, key := range placeKeys {
		r.text(key)
	}
	return c.Node, r.warnings(), r.err()
}

// Load reads the zoo.cfg at path, and the files that it names.
func Load(path string, getenv func(string) string) (*Config, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return loadText(path, text, getenv)
}

func loadText(path string, text []byte, getenv func(string) string) (*Config, error) {
	keys, err := Parse(path, text)
	if err != nil {
		return nil, err
	}
	addJavaProperties(keys, getenv)
	c, err := build(path, keys, Repeats(text), getenv)
	if err == nil && c.Node.Reconfig {
		c.path, c.getenv = path, getenv
	}
	return c, err
}

func build(name string, keys map[string]string, warnings []string, getenv func(string) string) (*Config, error) {
	r := newReader(keys)
	r.notes, r.forgiving = warnings, true
	c := r.settings()
	r.place(c, getenv(myIDVariable))
	r.identities(c)
	if err := r.err(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	c.Warnings = r.warnings()
	return c, nil
}

func parseFile(path string) (keys map[string]string, repeats []string, err error) {
	text, err := readFile(path)
	if err != nil {
		return nil, nil, err
	}
	keys, err = Parse(path, text)
	return keys, Repeats(text), err
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileBytes+1))
}
