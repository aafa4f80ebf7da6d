package zoocfg_test

import (
	"crypto/x509"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zabotage/zabotage/internal/testenv"
)

func TestTheStoresThatKeytoolMakesAreRead(t *testing.T) {
	keytool, dir := testenv.Command(t, "keytool", "openjdk-17-jdk-headless"), t.TempDir()
	for _, kind := range []string{"JKS", "PKCS12"} {
		for _, args := range []string{
			"-genkeypair -keyalg EC -dname CN=zk -keypass #secret -keystore KIND-key.jks",
			"-exportcert -file KIND.der -keystore KIND-key.jks",
			"-importcert -noprompt -file KIND.der -keystore KIND-trust.jks",
		} {
			args = strings.ReplaceAll(args+" -storetype KIND -storepass #secret -J-XX:TieredStopAtLevel=1", "KIND", kind)
			cmd := exec.CommandContext(t.Context(), keytool, strings.Fields(args)...)
			cmd.Dir = dir
			output, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", output)
		}
		stores := standalone + strings.ReplaceAll("secureClientPort=2281\nssl.keyStore.location=@-key.jks\nssl.trustStore.location=@-trust.jks\n"+
			"ssl.trustStore.passwordPath=password\nssl.keyStore.password=", "@", filepath.Join(dir, kind))

		c, err := load(t, files{"zoo.cfg": stores + "#secret", "password": "#secret\n"})
		require.NoError(t, err, kind)
		require.Empty(t, c.Warnings)
		_, err = c.ClientTLS.Config.Certificates[0].Leaf.Verify(x509.VerifyOptions{Roots: c.ClientTLS.Config.ClientCAs})
		require.NoError(t, err, kind)

		_, err = load(t, files{"zoo.cfg": stores + "mistaken", "password": "#secret"})
		require.ErrorContains(t, err, "cannot be read with ssl.keyStore.password")
		require.NotContains(t, err.Error(), "mistaken")
	}
}
