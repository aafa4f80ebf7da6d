package sidecar

import (
	"io"
	"net"
)

// Splice joins two connections, and closes both when the server's side ends.
// A client that has finished writing still gets the rest of its answer.
func Splice(client, server net.Conn) {
	go func() {
		if _, err := io.Copy(server, client); err != nil {
			server.Close()
		} else {
			_ = CloseWrite(server)
		}
	}()
	_, _ = io.Copy(client, server)
	client.Close()
	server.Close()
}

// CloseWrite tells the other end that nothing more will come, and leaves reading open.
func CloseWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close() // which for a tunnel does just that
}
