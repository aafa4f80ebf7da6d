package recipes

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestACounterThatWrappedIsNotMistakenForAnEarlyOne(t *testing.T) {
	last, err := sequence("id-2147483647")
	require.NoError(t, err)
	require.EqualValues(t, 1<<31-1, last)
	for _, name := range []string{"id--2147483648", "id--2147483647", "id--000000001", "README", "17"} {
		_, err := sequence(name)
		require.Error(t, err, name)
	}
}
