package datadir

import (
	"io"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFilesPastTheLimitAreRefused(t *testing.T) {
	_, err := Zip([]string{"/endless"}, func(string) (io.ReadCloser, error) { return io.NopCloser(rand.NewChaCha8([32]byte{})), nil })
	require.EqualError(t, err, "they take more than 32 MiB, compressed")
}
