package host

import (
	"cmp"
	"crypto/x509"
	"encoding/asn1"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
)

// subjectKeywords are the only attributes that Java writes by name.
var subjectKeywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
}

// attributeSET is one level of a name. Package asn1 needs its name to end so.
type attributeSET []struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// subjectOf is a certificate's x509 identity. ACLs compare it as text, so it is spelt
// as Java's X500Principal spells it, from which pkix.Name differs in order and keywords.
func subjectOf(certificate *x509.Certificate) string {
	var levels []attributeSET
	_, _ = asn1.Unmarshal(certificate.RawSubject, &levels) // package x509 has parsed these bytes
	var names []string
	for _, level := range slices.Backward(levels) {
		var attributes []string
		for _, a := range level {
			var text string
			keyword, named := subjectKeywords[a.Type.String()]
			if _, err := asn1.Unmarshal(a.Value.FullBytes, &text); named && err == nil {
				attributes = append(attributes, keyword+"="+escapeAttribute(text))
			} else {
				attributes = append(attributes, cmp.Or(keyword, a.Type.String())+"=#"+hex.EncodeToString(a.Value.FullBytes))
			}
		}
		names = append(names, strings.Join(attributes, "+"))
	}
	return strings.Join(names, ",")
}

var needsEscape = regexp.MustCompile(`[,=+<>#;"\\]|^[ \r]+|[ \r]+$`)

func escapeAttribute(text string) string {
	escaped := needsEscape.ReplaceAllStringFunc(text, func(run string) string { return `\` + strings.Join(strings.Split(run, ""), `\`) })
	return strings.ReplaceAll(escaped, "\x00", `\00`)
}
