package heartbeat

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAFreezeIsCountedOnceWhoeverWakesFirst(t *testing.T) {
	start := time.Now()
	h := &Heartbeat{due: start}
	h.beat(start.Add(jitter))
	assert.Zero(t, h.take(start.Add(period)), "a beat on time")

	thawed := h.due.Add(time.Second)
	assert.Equal(t, time.Second, h.take(thawed))
	h.beat(thawed)
	assert.Zero(t, h.take(thawed))

	thawed = h.due.Add(time.Second)
	h.beat(thawed)
	assert.Equal(t, time.Second, h.take(thawed))
}
