package bench

import (
	"bufio"
	crand "crypto/rand"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/zabotage/zabotage/internal/codec"
	"github.com/zabotage/zabotage/internal/rawclient"
	"github.com/zabotage/zabotage/internal/wire"
	"github.com/zabotage/zabotage/zk"
)

const (
	// replyOverhead is more than any reply of a load holds besides its value.
	replyOverhead = 128
	// unblockedBytes is what a socket surely takes while its reader is busy. A
	// load with more in flight writes from a second goroutine.
	unblockedBytes = 64 << 10
	// xidCycle keeps xids positive however long a load runs.
	xidCycle = 1 << 30
)

// driver is one connection's share of a load. It shares the machine with the
// servers, so it spends one read and one write on each batch, and allocates nothing.
type driver struct {
	load        Load
	conn        *rawclient.Conn
	reader      *bufio.Reader
	read, write zk.Request

	// pending is a ring, indexed by the counts below.
	pending        []pendingRequest
	sent, answered int
	batch          []byte
	renewed        time.Time
	micros         *hdrhistogram.Histogram
}

type pendingRequest struct {
	op   zk.Op
	sent time.Time
}

func newDriver(load Load, conn *rawclient.Conn, path string) *driver {
	value := make([]byte, load.ValueBytes)
	_, _ = crand.Read(value) // never fails
	reply := load.ValueBytes + replyOverhead
	return &driver{
		load: load, conn: conn, reader: bufio.NewReaderSize(conn, max(reply, min(reply*load.InFlight, 256<<10))),
		read: zk.Request{Op: zk.OpGetData, Path: path}, write: rawclient.Set(path, value),
		pending: make([]pendingRequest, load.InFlight), micros: newHistogram(),
	}
}

// prepare makes the driver's node, which is ephemeral so that a killed benchmark leaves no data.
func (d *driver) prepare() error {
	create := rawclient.Create(d.write.Path, d.write.Data)
	create.Mode = zk.Ephemeral
	_, err := d.conn.Do(create)
	return err
}

// run keeps the window full until stop is set, and then reads the last replies.
func (d *driver) run(measuring, stop *atomic.Bool) error {
	send := d.sendNow
	if d.load.InFlight*(d.load.ValueBytes+replyOverhead) > unblockedBytes {
		batches := make(chan []byte, d.load.InFlight)
		defer close(batches)
		go func() {
			for batch := range batches {
				_, _ = d.conn.Write(batch) // the reader meets any failure too
			}
		}()
		send = func() error { batches <- d.batch; d.batch = nil; return nil }
	}
	for {
		if !stop.Load() {
			if err := d.refill(); err != nil {
				return err
			}
			if err := send(); err != nil {
				return err
			}
		}
		if d.answered == d.sent {
			return nil
		}
		if err := d.receive(measuring); err != nil {
			return fmt.Errorf("%s: %w", d.conn.RemoteAddr(), err)
		}
	}
}

func (d *driver) sendNow() error {
	_, err := d.conn.Write(d.batch)
	return err
}

func (d *driver) refill() error {
	now := time.Now()
	d.batch = d.batch[:0]
	for ; d.sent-d.answered < len(d.pending); d.sent++ {
		request := &d.write
		if rand.IntN(100) < d.load.ReadPercent {
			request = &d.read
		}
		d.pending[d.sent%len(d.pending)] = pendingRequest{request.Op, now}
		d.batch = wire.AppendRequest(d.batch, int32(d.sent%xidCycle), request)
	}
	if now.Sub(d.renewed) < time.Second {
		return nil
	}
	d.renewed = now
	return d.conn.SetDeadline(now.Add(rawclient.Patience))
}

// receive waits for one reply, and takes any others that came with it.
func (d *driver) receive(measuring *atomic.Bool) error {
	var (
		now   time.Time
		reply zk.Reply
	)
	for d.answered < d.sent {
		head, err := d.reader.Peek(wire.LengthSize)
		if err != nil {
			return err
		}
		size, err := codec.FrameLength(head, d.reader.Size()-wire.LengthSize)
		if err != nil {
			return err
		}
		size += wire.LengthSize
		if !now.IsZero() && d.reader.Buffered() < size {
			break
		}
		frame, err := d.reader.Peek(size)
		if err != nil {
			return err
		}
		request := d.pending[d.answered%len(d.pending)]
		if err := d.checkReply(frame[wire.LengthSize:], request.op, &reply); err != nil {
			return err
		}
		_, _ = d.reader.Discard(size) // cannot fail after Peek
		d.answered++
		if now.IsZero() {
			now = time.Now()
		}
		if measuring.Load() {
			_ = d.micros.RecordValue(now.Sub(request.sent).Microseconds()) // in range, as the deadline is far shorter
		}
		if d.reader.Buffered() < wire.LengthSize {
			break
		}
	}
	return nil
}

func (d *driver) checkReply(frame []byte, op zk.Op, reply *zk.Reply) error {
	if err := wire.DecodeReply(frame, op, reply); err != nil {
		return err
	}
	switch xid, _ := wire.ReplyXid(frame); {
	case int(xid) != d.answered%xidCycle:
		return fmt.Errorf("a reply has xid %d where %d was due", xid, d.answered%xidCycle)
	case reply.Err != zk.OK:
		return fmt.Errorf("%v: %w", op, reply.Err)
	case int(reply.Stat.DataLength) != d.load.ValueBytes:
		return fmt.Errorf("%v found %d bytes where %d were written", op, reply.Stat.DataLength, d.load.ValueBytes)
	}
	return nil
}
