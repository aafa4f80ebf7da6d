package supervisor

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheLogIsBoundedAndExplainsAnExit(t *testing.T) {
	log, err := NewLog("^noise", func() time.Duration { return 0 })
	require.NoError(t, err)
	long := strings.Repeat("x", maxLine)
	for range 2 * maxLogBytes / maxLine {
		log.Add(long)
	}
	assert.LessOrEqual(t, len(log.Since(0).Lines), maxLogBytes/maxLine)
	assert.Contains(t, log.Since(0).Lines[0].Text, "dropped")

	restart := log.position()
	log.Add("noise")
	log.Add("hello")
	assert.Equal(t, "hello", log.lastWords(restart))
	assert.Len(t, log.Since(restart).Lines, 1)
	log.Add("java.io.IOException: the cause")
	for range 2 * lastWordLines {
		log.Add("\tat a.B")
	}
	log.Add("Exiting JVM")
	assert.Equal(t, "hello\njava.io.IOException: the cause\n\tat a.B\n\tat a.B\n\tat a.B\nExiting JVM", log.lastWords(restart))

	log.Add("panic: the cause")
	for i := range 10 * lastWordLines {
		log.Add(fmt.Sprint("frame ", i))
	}
	assert.True(t, strings.HasPrefix(log.lastWords(restart), "panic: the cause\nframe 0"))
}

func TestOutputIsCutIntoLinesWhoeverReadsIt(t *testing.T) {
	pipe, input, err := os.Pipe()
	require.NoError(t, err)
	defer pipe.Close()
	var lines []string
	o := newOutput(pipe, func(line string) { lines = append(lines, line) })
	fmt.Fprint(input, "one\r\n\ntw")
	o.catchUp()
	assert.Equal(t, []string{"one", ""}, lines)

	long := strings.Repeat("x", maxLine)
	fmt.Fprint(input, "o\n"+long+"y\nlast")
	input.Close()
	o.follow()
	assert.Equal(t, []string{"one", "", "two", long, "y", "last"}, lines)
}
