package client

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/zabotage/zabotage/sched"
	"github.com/zabotage/zabotage/zk"
)

const (
	defaultSessionTimeout = 10 * time.Second
	defaultMaxRequest     = 0xfffff // the default of the servers' jute.maxbuffer
	defaultMaxReply       = 64 << 20
	maxSessionTimeout     = math.MaxInt32 * time.Millisecond
)

// Options configure a client. Only Addresses is required.
type Options struct {
	// Addresses are the servers, each as host:port.
	Addresses []string
	// FollowMembership has the client watch /zookeeper/config, and also try each member whose
	// line gives a client address. It leaves a server that is removed, and tries it no more.
	FollowMembership bool
	// SessionTimeout is asked of the server, which may grant another. The default is 10 s.
	SessionTimeout time.Duration
	// Chroot is an existing node that this client sees as "/".
	Chroot string
	// Auth is presented on every connection.
	Auth []Credential
	// TLS, if set, secures every connection. An empty ServerName stands for each address's host.
	TLS *tls.Config
	// Watcher hears of every change of state.
	Watcher *Watcher
	// Resume continues an existing session, in place of opening one.
	Resume Session
	// MaxRequest is the size above which a request fails with ErrTooLarge. It should equal the
	// servers' jute.maxbuffer, as its default does. MaxReply limits replies, by default to 64 MiB.
	MaxRequest, MaxReply int
	// NoCreate2 is for servers that lack create2, as ZooKeeper does before 3.5. The client sends create in its place, and
	// Create then asks for the Stat separately, so it may fail although the node was made.
	NoCreate2 bool
	// Logger is told why connections fail. The default discards that.
	Logger *slog.Logger

	// Scheduler defaults to sched.Real.
	Scheduler sched.Scheduler
	// Seed fixes the order in which servers are tried, and the pauses between tries. Zero draws one.
	Seed uint64
	// Tap, if set, sees every frame.
	Tap Tap
}

// Credential proves an identity to a server.
type Credential struct {
	Scheme string
	Secret []byte
}

// Digest is the credential of a user in the digest scheme. DigestACL grants it permissions.
func Digest(user, password string) Credential {
	return Credential{Scheme: "digest", Secret: []byte(user + ":" + password)}
}

// Tap observes a client's traffic as it is on the wire: with pings, with restored
// watches and credentials, and with the chroot in every path. Its methods are called one
// at a time and in order. They must not block, call the client or keep their arguments.
type Tap interface {
	// Connected reports a handshake that was answered. Disconnected follows before the next one.
	Connected(h Handshake)
	Disconnected()
	// Sent is called before the request is written. Replied gets the id that it returned.
	Sent(r *zk.Request) (id int)
	Replied(id int, r *zk.Reply)
	Notified(e zk.Event)
}

// Handshake is a server's answer to a new connection.
type Handshake struct {
	// Server indexes Options.Addresses. Members that FollowMembership finds are numbered on from there.
	Server int
	// Session is the one granted or, if Expired, the one asked for.
	Session          zk.SessionID
	Resumed, Expired bool
	// Timeout is the one granted, and LastZxid the one that the client sent.
	Timeout  time.Duration
	LastZxid zk.Zxid
	// Sent is the scheduler's time just before the handshake was written.
	Sent time.Duration
}

// complete checks the options and fills in their defaults.
func (o Options) complete() (Options, error) {
	if err := o.validate(); err != nil {
		return o, fmt.Errorf("client options: %w", err)
	}
	o.Addresses = slices.Clone(o.Addresses)
	o.SessionTimeout = cmp.Or(o.SessionTimeout, o.Resume.Timeout, defaultSessionTimeout)
	o.MaxRequest = cmp.Or(o.MaxRequest, defaultMaxRequest)
	o.MaxReply = cmp.Or(o.MaxReply, defaultMaxReply)
	if o.Chroot == "/" {
		o.Chroot = ""
	}
	if o.Scheduler == nil {
		o.Scheduler = sched.Real()
	}
	if o.Seed == 0 {
		o.Seed = rand.Uint64()
	}
	return o, nil
}

func (o Options) validate() error {
	switch {
	case len(o.Addresses) == 0:
		return errors.New("no Addresses given")
	case o.SessionTimeout != 0 && (o.SessionTimeout < time.Millisecond || o.SessionTimeout > maxSessionTimeout):
		return fmt.Errorf("SessionTimeout is %v, and must be from 1ms to %v", o.SessionTimeout, maxSessionTimeout)
	case o.Chroot != "" && (!path.IsAbs(o.Chroot) || path.Clean(o.Chroot) != o.Chroot):
		return fmt.Errorf("the Chroot %q must be a plain absolute path, such as /app", o.Chroot)
	case o.MaxRequest < 0 || o.MaxReply < 0:
		return errors.New("MaxRequest and MaxReply cannot be negative")
	}
	if o.Scheduler != nil {
		return nil // a scheduler may have its own form of address
	}
	for _, address := range o.Addresses {
		if strings.Contains(address, "/") {
			return fmt.Errorf("the address %q must be just host:port; a path goes in Chroot", address)
		}
		if _, _, err := net.SplitHostPort(address); err != nil {
			return fmt.Errorf("each of Addresses must be one host:port: %w", err)
		}
	}
	return nil
}
