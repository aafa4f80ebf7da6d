package server

import (
	"encoding/base64"
	"errors"
	"slices"

	"github.com/zabotage/zabotage/internal/zabd/digestmd5"
	"github.com/zabotage/zabotage/zk"
)

// nonceBytes is a multiple of three, so that its base64 has no padding.
const nonceBytes = 30

// login is how far a connection has come with SASL. It has one attempt.
type login struct {
	nonce string
	over  bool
}

// continueLogin answers a SASL token. With no users the answer is null, which is how a server says that it has no SASL.
func (n *Node) continueLogin(c *conn, token []byte) ([]byte, zk.Code) {
	if n.config.SASL.Passwords == nil {
		return nil, zk.OK
	}
	answer, err := n.nextToken(c, token)
	if err == nil {
		return answer, zk.OK
	}
	n.note(MarkLoginFailed, "client", c.remote.String(), "reason", err.Error())
	switch {
	case slices.Contains(n.config.RequiredSchemes, "sasl"):
		return nil, zk.ErrSessionClosedRequireAuth
	case n.config.SASL.AllowFailed:
		return nil, zk.OK
	}
	return nil, zk.ErrAuthFailed
}

func (n *Node) nextToken(c *conn, token []byte) ([]byte, error) {
	if c.login == (login{}) && len(token) == 0 {
		var nonce [nonceBytes]byte
		n.fillRandom(nonce[:])
		c.login.nonce = base64.StdEncoding.EncodeToString(nonce[:])
		return digestmd5.Challenge(c.login.nonce), nil
	}
	nonce := c.login.nonce
	if c.login = (login{over: true}); nonce == "" {
		return nil, errors.New("a token came out of turn for DIGEST-MD5, the only mechanism that zabd has")
	}
	user, proof, err := digestmd5.Verify(token, nonce, n.config.SASL.Passwords)
	if err != nil {
		return nil, err
	}
	c.addIdentity(zk.Identity{Scheme: "sasl", ID: user})
	if slices.Contains(n.config.SASL.SuperUsers, user) {
		c.addIdentity(zk.Identity{Scheme: "super"})
	}
	return proof, nil
}

// MarkLoginFailed is logged for a client that fails SASL.
const MarkLoginFailed Mark = "a client's SASL login failed"
