package codec_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/zabotage/zabotage/internal/codec"
)

func TestFramesAreTheSameHoweverTheyAreRead(t *testing.T) {
	var stream []byte
	var want [][]byte
	for size := range 20 {
		body := slices.Repeat([]byte{byte(size)}, size*size)
		framed, start := codec.BeginFrame(stream)
		stream, want = codec.EndFrame(append(framed, body...), start), append(want, body)
	}
	for readSize := 1; readSize <= 500; readSize++ {
		var (
			in     codec.Framer
			spares codec.Spares
			got    [][]byte
		)
		for data := range slices.Chunk(stream, readSize) {
			frame, data, err := in.Next(data, 19*19, &spares)
			for ; frame != nil; frame, data, err = in.Next(data, 19*19, &spares) {
				got = append(got, slices.Clone(frame))
			}
			require.NoError(t, err)
		}
		require.Equal(t, want, got, "in reads of %d", readSize)
	}
}

func TestVarintsReadBackAndFailWhenCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		signed, unsigned, text := rapid.Int64().Draw(t, "signed"), rapid.Uint64().Draw(t, "unsigned"), rapid.String().Draw(t, "text")
		encoded := codec.AppendBytes(codec.AppendField(codec.AppendUints(codec.AppendInts(nil, signed, -1), unsigned), text), text)
		read := func(r *codec.Reader) []any {
			return []any{r.Int(), r.Field(), r.Uint(), string(r.Field()), string(r.Bytes())}
		}
		whole, cut := codec.Reader{Rest: encoded}, codec.Reader{Rest: encoded[:rapid.IntRange(0, len(encoded)-1).Draw(t, "cut")]}
		require.Equal(t, []any{signed, []byte(nil), unsigned, text, text}, read(&whole))
		read(&cut)
		require.Equal(t, []bool{false, true}, []bool{whole.Failed, cut.Failed})
	})
}
