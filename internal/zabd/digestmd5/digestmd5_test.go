package digestmd5

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheExampleInTheRFC(t *testing.T) {
	d, err := parse([]byte(`charset=utf-8,username="chris",realm="elwood.innosoft.com",nonce="OA6MG9tEQGm2hh",nc=00000001,` +
		`cnonce="OA6MHXh6VqTrRk",digest-uri="imap/elwood.innosoft.com",qop=auth`))
	require.NoError(t, err)
	const secret = "chris:elwood.innosoft.com:secret"
	require.Equal(t, "d388dad90d4bbd760a152321f2143af7", d.digest(secret, "AUTHENTICATE"))
	require.Equal(t, "ea40f60335c427b5527b84dbabcdfffd", d.digest(secret, ""))
}

func TestOnlyTheRightAnswerToThisChallengeLogsIn(t *testing.T) {
	const good = `charset=utf-8, username="a\"b",realm="zk-sasl-md5",nonce="N",nc=00000001,cnonce="C",digest-uri="zookeeper/zk-sasl-md5",qop=auth`
	verify := func(text, secret string) (string, error) {
		d, _ := parse([]byte(text))
		user, _, err := Verify([]byte(text+",response="+d.digest(secret, "AUTHENTICATE")), "N", map[string]string{`a"b`: "pé"})
		return user, err
	}
	const secret = `a"b:zk-sasl-md5:pé`
	for _, c := range [][2]string{{good, secret}, {good, latin1(secret)}, {good + `,authzid="super"`, secret}} {
		user, err := verify(c[0], c[1])
		require.NoError(t, err)
		require.Equal(t, `a"b`, user)
	}
	for _, c := range [][2]string{
		{good, secret + "x"},
		{strings.Replace(good, `a\"b`, "stranger", 1), "stranger:zk-sasl-md5:"},
		{strings.Replace(good, `"N"`, `"earlier"`, 1), secret},
		{strings.Replace(good, "zookeeper/", "imap/", 1), secret},
		{strings.Replace(good, "00000001", "00000002", 1), secret},
		{good + "-conf", secret},
		{good + `,username="other"`, secret},
		{good + ",padding=" + strings.Repeat("x", 4096), secret},
		{"\x60\x82 a Kerberos ticket", secret},
	} {
		_, err := verify(c[0], c[1])
		require.Error(t, err, c[0])
	}
}
