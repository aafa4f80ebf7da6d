package zoocfg

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"
)

const jksMagic = "\xfe\xed\xfe\xed"

// store reads a key store or a trust store as PEM. It is nil after a complaint.
func (r *reader) store(name string) []byte {
	key := name + ".location"
	path, password := r.path(key), r.storePassword(name)
	kind := strings.ToUpper(cmp.Or(r.text(name+".type"), strings.TrimPrefix(filepath.Ext(path), ".")))
	if path == "" {
		r.fail(key, "is required for TLS")
		return nil
	}
	content, err := readFile(path)
	if err != nil {
		r.fail(key, "%v", err)
		return nil
	}
	switch withKey := strings.HasSuffix(name, "keyStore"); {
	case kind == "BCFKS":
		r.refuse(key, "BCFKS stores")
	case !slices.Contains([]string{"JKS", "PKCS12", "P12", "PFX"}, kind):
	case bytes.HasPrefix(content, []byte(jksMagic)):
		content, err = jksAsPEM(content, password, withKey)
	default: // Java reads either under both names, and keytool now writes PKCS12 into a file called .jks
		content, err = pkcs12AsPEM(content, password, withKey)
	}
	if err != nil {
		r.fail(key, "cannot be read with %s.password: %v", name, err)
		return nil
	}
	return content
}

// storePassword is not read as text, since a password may hold anything.
func (r *reader) storePassword(name string) string {
	key := name + ".passwordPath"
	r.asked[name+".password"] = true
	if r.path(key) == "" {
		return r.keys[name+".password"]
	}
	text, err := readFile(r.path(key))
	if err != nil {
		r.fail(key, "%v", err)
	}
	return strings.TrimRight(string(text), "\r\n")
}

func appendPEM(dst []byte, kind string, der []byte) []byte {
	return append(dst, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})...)
}

// jksAsPEM gives the first key and its chain, or the trusted certificates.
func jksAsPEM(content []byte, password string, withKey bool) (text []byte, err error) {
	store := keystore.New(keystore.WithOrderedAliases())
	if err := store.Load(bytes.NewReader(content), []byte(password)); err != nil {
		return nil, err
	}
	for _, alias := range store.Aliases() {
		if trusted, err := store.GetTrustedCertificateEntry(alias); err == nil && !withKey {
			text = appendPEM(text, "CERTIFICATE", trusted.Certificate.Content)
		} else if withKey && store.IsPrivateKeyEntry(alias) {
			entry, err := store.GetPrivateKeyEntry(alias, []byte(password))
			for _, certificate := range entry.CertificateChain {
				text = appendPEM(text, "CERTIFICATE", certificate.Content)
			}
			return appendPEM(text, "PRIVATE KEY", entry.PrivateKey), err
		}
	}
	return text, nil
}

// pkcs12AsPEM is like jksAsPEM, for a store that holds one key or else only trusted certificates.
func pkcs12AsPEM(content []byte, password string, withKey bool) (text []byte, err error) {
	var certificates []*x509.Certificate
	if withKey {
		key, own, chain, err := pkcs12.DecodeChain(content, password)
		if err != nil {
			return nil, err
		}
		der, err := x509.MarshalPKCS8PrivateKey(key)
		if err != nil {
			return nil, err
		}
		text, certificates = appendPEM(nil, "PRIVATE KEY", der), slices.Insert(chain, 0, own)
	} else if certificates, err = pkcs12.DecodeTrustStore(content, password); err != nil {
		return nil, fmt.Errorf("%w (a trust store holds only what keytool -importcert adds)", err)
	}
	for _, certificate := range certificates {
		text = appendPEM(text, "CERTIFICATE", certificate.Raw)
	}
	return text, nil
}
