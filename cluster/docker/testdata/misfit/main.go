// Command misfit stands in for a server that the harness cannot use. It listens on $PORT, and answers everyone with $ANSWER.
package main

import (
	"io"
	"net"
	"os"
)

func main() {
	listener, err := net.Listen("tcp", ":"+os.Getenv("PORT"))
	if err != nil {
		panic(err)
	}
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		_, _ = io.ReadFull(conn, make([]byte, len("srvr")))
		_, _ = io.WriteString(conn, os.Getenv("ANSWER"))
		conn.Close()
	}
}
