package bench

import (
	"fmt"
	"net"
	"strconv"
	"strings"
	"unicode"
)

const defaultPort = "2181"

// ParseAddresses reads connect strings: hosts, with or without ports, between commas or spaces.
func ParseAddresses(lists []string) ([]string, error) {
	var addresses []string
	for _, entry := range strings.FieldsFunc(strings.Join(lists, ","), func(c rune) bool { return c == ',' || unicode.IsSpace(c) }) {
		if strings.Contains(entry, "/") {
			return nil, fmt.Errorf("%q: give only HOST:PORT, with no scheme or chroot", entry)
		}
		address := entry
		if !strings.Contains(entry, ":") || strings.HasSuffix(entry, "]") {
			address += ":" + defaultPort
		}
		host, port, err := net.SplitHostPort(address)
		if number, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || number == 0 || host == "" {
			return nil, fmt.Errorf("%q is not HOST:PORT (an IPv6 host goes in brackets)", entry)
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}
