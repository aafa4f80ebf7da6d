package host

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"testing"

	"github.com/stretchr/testify/require"
)

// The names wanted are what Java 17's X500Principal gives for the same bytes.
func TestSubjectsAreSpeltAsJavaSpellsThem(t *testing.T) {
	attribute := func(value any, oid ...int) pkix.AttributeTypeAndValue {
		return pkix.AttributeTypeAndValue{Type: oid, Value: value}
	}
	ia5 := func(text string) asn1.RawValue { return asn1.RawValue{Tag: asn1.TagIA5String, Bytes: []byte(text)} }
	for want, levels := range map[string]pkix.RDNSequence{
		"":                            {},
		`C=DE,O=Müller\, Inc.,CN=app`: {{attribute("app", 2, 5, 4, 3)}, {attribute("Müller, Inc.", 2, 5, 4, 10)}, {attribute("DE", 2, 5, 4, 6)}},
		`CN=a+OU=b,DC=org`:            {{attribute(ia5("org"), 0, 9, 2342, 19200300, 100, 1, 25)}, {attribute("a", 2, 5, 4, 3), attribute("b", 2, 5, 4, 11)}},
		`2.5.4.5=#130137,1.2.840.113549.1.9.1=#1603614062`: {{attribute(ia5("a@b"), 1, 2, 840, 113549, 1, 9, 1)}, {attribute("7", 2, 5, 4, 5)}},
		`CN=\ \ a\=b \#\+\"\\\;\<\>\ `:                     {{attribute(`  a=b #+"\;<> `, 2, 5, 4, 3)}},
	} {
		raw, err := asn1.Marshal(levels)
		require.NoError(t, err)
		require.Equal(t, want, subjectOf(&x509.Certificate{RawSubject: raw}), "%x", raw)
	}
}
