package agent

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"

	"github.com/zabotage/zabotage/cluster"
	"github.com/zabotage/zabotage/internal/rawclient"
)

// maxStatus is more than a page of metrics.
const maxStatus = 4 << 20

// askServer asks as the profile says. A server that is asked some other way than by srvr serves only once it also takes clients.
func (a *agent) askServer() (status cluster.Status, version string) {
	if a.setup.Status == nil {
		return AskServer(a.port())
	}
	answer := a.probe()
	if status.Role, version = a.setup.Status.Read(answer); !status.Serving() {
		return status, version
	}
	conn, err := net.DialTimeout("tcp", loopback(a.port()), answerTimeout)
	if err != nil {
		return cluster.Status{Role: cluster.Looking}, version
	}
	conn.Close()
	return status, version
}

// probe is empty if the server does not answer.
func (a *agent) probe() string {
	ctx, cancel := context.WithTimeout(context.Background(), answerTimeout)
	defer cancel()
	how := a.setup.Status
	if how.Word != "" {
		answer, _ := rawclient.Word(ctx, loopback(how.Port), how.Word)
		return answer
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprint("http://", loopback(how.Port), how.Path), nil)
	if err != nil {
		return ""
	}
	// A transport by itself follows no redirect, and heeds no proxy of the image's.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxStatus))
	return string(answer)
}
