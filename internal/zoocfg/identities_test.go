package zoocfg_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/zoocfg"
	"github.com/zabotage/zabotage/internal/zoocfg/nodecfg"
)

func loadWithJAAS(t *testing.T, jaas, lines string) (*zoocfg.Config, error) {
	inFolder(t, files{"zoo.cfg": standalone + lines, "jaas.conf": jaas})
	return zoocfg.Load("zoo.cfg", environment(map[string]string{"JVMFLAGS": "-Djava.security.auth.login.config=jaas.conf -Dbobs=word"}))
}

const jaas = `/* Users,
  one a line */
Client { com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true; };
Server {
    org.apache.zookeeper.server.auth.DigestLoginModule REQUIRED // the usual one
    user_super="listed" "user_a b" = "q\"; //\\\t\101"
    user_bob="pass${bobs}";
};
`

func TestUsersComeFromAJAASFile(t *testing.T) {
	const lines = "superUser=bob\nsuperUser.1=ann\nsessionRequireClientSASLAuth=true\nSASLAuthenticationProvider.superPassword=set\n" +
		"authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider\nkerberos.removeHostFromPrincipal=true"
	for _, text := range []string{jaas, "\ufeff" + strings.ReplaceAll(jaas, "\n", "\r\n")} {
		c, err := loadWithJAAS(t, text, lines)
		require.NoError(t, err)
		require.Equal(t, nodecfg.SASL{
			Passwords:  map[string]string{"super": "set", "a b": "q\"; //\\\tA", "bob": "password"},
			SuperUsers: []string{"ann", "bob"},
		}, c.Node.SASL)
		require.Equal(t, []string{"sasl"}, c.Node.RequiredSchemes)
		require.Empty(t, c.Warnings)
	}

	c, err := loadWithJAAS(t, jaas, "sasl.serverconfig=Absent")
	require.NoError(t, err)
	require.Nil(t, c.Node.SASL.Passwords)
	require.Contains(t, c.Warnings[0], "has no section Absent")
}

func TestMistakesInAJAASFileAreNamedWithoutItsPasswords(t *testing.T) {
	for _, c := range []struct{ old, mistake, complaint string }{
		{`${bobs}";`, `${bobs}"`, "line 8: expected an option, or ; after the last"},
		{`"listed"`, `"listed`, "line 6: expected"},
		{"REQUIRED", "", "line 6: expected required"},
		{";\n};\n", ";\n}", "line 8: expected ;"},
		{"${bobs}", "${listed}", "the password of bob has a ${...}"},
		{"org.apache.zookeeper.server.auth.Digest", "com.sun.security.auth.module.Krb5", "lacks Kerberos (use DIGEST-MD5 or x509 for clients, and sslQuorum"},
	} {
		_, err := loadWithJAAS(t, strings.Replace(jaas, c.old, c.mistake, 1), "")
		require.ErrorContains(t, err, c.complaint)
		require.NotContains(t, err.Error(), "listed")
	}
}
