package sidecar

import (
	"io"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/zabotage/zabotage/cluster"
)

// Method is a call that a sidecar answers.
type Method[In, Out any] string

// The calls.
const (
	// CallHello tells the sidecar its server's client port.
	CallHello Method[int, Hello] = "Hello"
	// CallNow reads the sidecar's clock.
	CallNow Method[None, time.Duration] = "Now"
	// CallGreet has the client port answer with the given text, until CallSetup.
	CallGreet Method[string, None]   = "Greet"
	CallSetup Method[Setup, Missing] = "Setup"
	// CallRefit takes the Command, Env and Files of another Setup, for a server that is down.
	CallRefit        Method[Setup, None]                = "Refit"
	CallAct          Method[Action, bool]               = "Act"
	CallStatus       Method[None, Report]               = "Status"
	CallLogs         Method[int, LogPart]               = "Logs"
	CallImpair       Method[Impairment, None]           = "Impair"
	CallHeal         Method[int, int64]                 = "Heal"
	CallCut          Method[[]int, []string]            = "Cut"
	CallSetClock     Method[cluster.Skew, None]         = "SetClock"
	CallMeasureClock Method[None, ClockReading]         = "MeasureClock"
	CallStalled      Method[None, cluster.Stall]        = "Stalled"
	CallSetDisk      Method[cluster.DiskTrouble, int64] = "SetDisk"
	CallLosePower    Method[cluster.Unsynced, int]      = "LosePower"
	CallWipe         Method[None, int]                  = "Wipe"
	CallCorrupt      Method[cluster.Corruption, string] = "Corrupt"
	CallPackData     Method[None, []byte]               = "PackData"
	CallArm          Method[Trigger, None]              = "Arm"
	// CallDisarm reports whether the trigger had fired, once its reflex has taken effect.
	CallDisarm Method[int, bool] = "Disarm"
)

// Service is the name under which the calls are answered.
const Service = "Sidecar"

// MuxConfig is how both ends multiplex the channel.
func MuxConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.LogOutput = io.Discard
	// A stalled machine must not look like a lost sidecar. The engine closes the stream of one that is.
	config.EnableKeepAlive = false
	config.ConnectionWriteTimeout = time.Hour
	config.StreamOpenTimeout = 0
	return config
}
