package history

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/zabotage/zabotage/zk"
)

// digester keeps the data of nodes outside the workloads' roots out of a history.
//
// Equal data gets equal digests of its own length, which is all that the checks
// need. The key is never saved, so not even a short password can be guessed.
type digester struct {
	key []byte
	// open are the roots, with a slash at the end, under which data is recorded as it is.
	open []string
	// reading holds the paths of unanswered reads, since a reply does not name its node.
	reading map[int][]string
}

const digestBytes = 12

func newDigester(h *Header) *digester {
	d := &digester{key: []byte(rand.Text()), open: []string{"/zookeeper/"}, reading: map[int][]string{}}
	for _, w := range h.Workloads {
		d.open = append(d.open, w.Root+"/")
	}
	return d
}

func (d *digester) data(path string, data []byte) []byte {
	if len(data) == 0 || slices.ContainsFunc(d.open, func(root string) bool { return strings.HasPrefix(path+"/", root) }) {
		return data
	}
	mac := hmac.New(sha256.New, d.key)
	mac.Write(data)
	digest := base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:digestBytes])
	if len(data) > len(digest) {
		digest = "#" + digest
	}
	padded := bytes.Repeat([]byte("."), len(data))
	copy(padded, digest)
	return padded
}

// request returns what to record in place of a request. A nil digester changes nothing.
func (d *digester) request(op int, r *zk.Request) *zk.Request {
	if d == nil || r.Op == zk.OpAuth {
		return r
	}
	hidden := *r
	hidden.Data, hidden.Ops = d.data(r.Path, r.Data), slices.Clone(r.Ops)
	if r.Op == zk.OpGetData {
		d.reading[op] = []string{r.Path}
	}
	for i, step := range r.Ops {
		hidden.Ops[i].Data = d.data(step.Path, step.Data)
		if r.Op == zk.OpMultiRead {
			d.reading[op] = append(d.reading[op], step.Path)
		}
	}
	return &hidden
}

func (d *digester) reply(op int, r *zk.Reply) *zk.Reply {
	if d == nil || d.reading[op] == nil {
		return r
	}
	paths := d.reading[op]
	delete(d.reading, op)
	hidden := *r
	hidden.Data, hidden.Results = d.data(paths[0], r.Data), slices.Clone(r.Results)
	for i, result := range r.Results {
		hidden.Results[i].Data = d.data(paths[min(i, len(paths)-1)], result.Data)
	}
	return &hidden
}
