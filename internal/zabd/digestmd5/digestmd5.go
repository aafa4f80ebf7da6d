// Package digestmd5 is the server's side of SASL's DIGEST-MD5 mechanism (RFC 2831),
// as ZooKeeper uses it: to log in, with no protection of what follows.
package digestmd5

import (
	"crypto/md5"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/charmap"
)

const (
	// Every ZooKeeper client has these names built in.
	realm     = "zk-sasl-md5"
	digestURI = "zookeeper/" + realm

	maxResponseBytes = 4096
)

// Challenge is the server's first message. The nonce must be new, and need no quoting.
func Challenge(nonce string) []byte {
	return fmt.Appendf(nil, `realm="%s",nonce="%s",charset=utf-8,algorithm=md5-sess`, realm, nonce)
}

// Verify checks a client's response to Challenge. It returns who the client is,
// and the last message, by which the client knows that the server has its password too.
func Verify(response []byte, nonce string, passwords map[string]string) (user string, proof []byte, err error) {
	d, err := parse(response)
	if err != nil {
		return "", nil, err
	}
	switch {
	case d["nonce"] != nonce || d["nc"] != "00000001" || d["cnonce"] == "":
		return "", nil, errors.New("the response is not to this connection's challenge")
	case !strings.EqualFold(d["digest-uri"], digestURI) || d["realm"] != "" && d["realm"] != realm:
		return "", nil, errors.New("the response is meant for another service or realm")
	case d["qop"] != "" && d["qop"] != "auth":
		return "", nil, errors.New("the client wants a security layer, which TLS gives instead")
	}
	user = d["username"]
	if d["charset"] == "" {
		user, _ = charmap.ISO8859_1.NewDecoder().String(user) // takes any bytes
	}
	password, known := passwords[user]
	// The RFC hashes what it can as Latin-1, as Java does. Other clients keep UTF-8.
	for _, secret := range []string{latin1(user) + ":" + d["realm"] + ":" + latin1(password), user + ":" + d["realm"] + ":" + password} {
		if subtle.ConstantTimeCompare([]byte(d.digest(secret, "AUTHENTICATE")), []byte(d["response"])) == 1 && known {
			return user, []byte("rspauth=" + d.digest(secret, "")), nil
		}
	}
	return "", nil, fmt.Errorf("there is no user %.60q with that password", user)
}

func latin1(text string) string {
	if encoded, err := charmap.ISO8859_1.NewEncoder().String(text); err == nil {
		return encoded
	}
	return text
}

// directives are the key=value pairs of a response.
type directives map[string]string

var (
	directive = regexp.MustCompile(`^[\s,]*([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s",]*))\s*(?:,[\s,]*|$)`)
	escape    = regexp.MustCompile(`\\(.)`)
)

func parse(response []byte) (directives, error) {
	if len(response) > maxResponseBytes {
		return nil, fmt.Errorf("the response is over %d bytes", maxResponseBytes)
	}
	d := directives{}
	for rest := string(response); rest != ""; {
		match := directive.FindStringSubmatch(rest)
		if match == nil {
			return nil, errors.New("the response is not DIGEST-MD5, the only mechanism that zabd has")
		}
		key := strings.ToLower(match[1])
		if _, repeated := d[key]; repeated {
			return nil, fmt.Errorf("the response has %.20s twice", key)
		}
		d[key], rest = escape.ReplaceAllString(match[2], "$1")+match[3], rest[len(match[0]):]
	}
	return d, nil
}

// digest is the value of response, or with no method that of rspauth.
func (d directives) digest(secret, method string) string {
	hash := md5.Sum([]byte(secret))
	a1 := string(hash[:]) + ":" + d["nonce"] + ":" + d["cnonce"]
	if actingAs, given := d["authzid"]; given {
		a1 += ":" + actingAs // hashed, and as in ZooKeeper never granted
	}
	return hexHash(hexHash(a1), d["nonce"], d["nc"], d["cnonce"], "auth", hexHash(method, d["digest-uri"]))
}

func hexHash(parts ...string) string {
	hash := md5.Sum([]byte(strings.Join(parts, ":")))
	return hex.EncodeToString(hash[:])
}
