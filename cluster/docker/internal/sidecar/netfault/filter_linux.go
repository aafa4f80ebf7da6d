package netfault

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"github.com/zabotage/zabotage/cluster"
)

// filter drops and rejects packets with nftables. Each impairment has a table
// of its own, so that adding or removing one leaves the others' counters alone.
type filter struct {
	conn   *nftables.Conn
	chains map[int][]*nftables.Chain
}

// match picks the packets of one route, on their way in or out.
type match struct {
	outgoing bool
	tests    []expr.Any
}

// Offsets in the IPv4 and TCP headers.
const (
	sourceAddress, destinationAddress = 12, 16
	sourcePort, destinationPort       = 0, 2
	tcpFlags, tcpReset                = 13, 0x04
)

// EnableFilter proves that the kernel takes each kind of rule.
func (n *Network) EnableFilter() error {
	conn, err := nftables.New(nftables.AsLasting())
	if err != nil {
		return fmt.Errorf("nftables: %w", err)
	}
	n.filter = &filter{conn: conn, chains: map[int][]*nftables.Chain{}}
	nobody := []match{{tests: addressIs(sourceAddress, expr.CmpOpEq, netip.IPv4Unspecified())}}
	if err := n.filter.add(0, nobody, cluster.Link{Reject: true, LossPercent: 1}); err != nil {
		return err
	}
	_, err = n.filter.remove(0)
	return err
}

func (n *Network) matches(from, to []int) []match {
	var matches []match
	for _, node := range from {
		if node == cluster.Clients {
			matches = append(matches, match{tests: n.client(destinationPort, sourceAddress)})
		} else {
			matches = append(matches, match{tests: addressIs(sourceAddress, expr.CmpOpEq, n.peers[node-1])})
		}
	}
	if slices.Contains(to, cluster.Clients) {
		matches = append(matches, match{outgoing: true, tests: n.client(sourcePort, destinationAddress)})
	}
	return matches
}

// client matches the client port's traffic with anyone but the sidecar.
func (n *Network) client(ownPort, theirAddress uint32) []expr.Any {
	return slices.Concat(addressIs(theirAddress, expr.CmpOpNeq, sidecarSource), isTCP(), []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: ownPort, Len: 2},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: binary.BigEndian.AppendUint16(nil, n.clientPort)},
	})
}

func addressIs(offset uint32, op expr.CmpOp, address netip.Addr) []expr.Any {
	return []expr.Any{
		&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: 4},
		&expr.Cmp{Op: op, Register: 1, Data: address.AsSlice()},
	}
}

func isTCP() []expr.Any {
	return []expr.Any{
		&expr.Meta{Key: expr.MetaKeyL4PROTO, Register: 1},
		&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: []byte{unix.IPPROTO_TCP}},
	}
}

// verdicts are the ends of the rules that do a link's damage, in order.
func verdicts(link cluster.Link) [][]expr.Any {
	drop := []expr.Any{&expr.Counter{}, &expr.Verdict{Kind: expr.VerdictDrop}}
	var ends [][]expr.Any
	if link.LossPercent > 0 {
		ends = append(ends, slices.Concat([]expr.Any{
			&expr.Numgen{Register: 1, Modulus: 100, Type: unix.NFT_NG_RANDOM},
			// Comparisons go byte by byte, and the number is in the processor's order.
			&expr.Byteorder{SourceRegister: 1, DestRegister: 1, Op: expr.ByteorderHton, Len: 4, Size: 4},
			&expr.Cmp{Op: expr.CmpOpLt, Register: 1, Data: binary.BigEndian.AppendUint32(nil, uint32(link.LossPercent))},
		}, drop))
	}
	if link.Reject {
		// Resets pass. Otherwise two ends that reject each other would swallow each other's, and hang.
		ends = append(ends, slices.Concat(isTCP(), []expr.Any{
			&expr.Payload{DestRegister: 1, Base: expr.PayloadBaseTransportHeader, Offset: tcpFlags, Len: 1},
			&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 1, Mask: []byte{tcpReset}, Xor: []byte{0}},
			&expr.Cmp{Op: expr.CmpOpEq, Register: 1, Data: []byte{0}},
			&expr.Counter{}, &expr.Reject{Type: unix.NFT_REJECT_TCP_RST},
		}))
	} else if link.Drop {
		ends = append(ends, drop)
	}
	return ends
}

func (f *filter) add(id int, matches []match, link cluster.Link) error {
	if len(matches) == 0 {
		return nil
	}
	table := f.conn.AddTable(&nftables.Table{Family: nftables.TableFamilyIPv4, Name: fmt.Sprint("zabotage", id)})
	// Where faults overlap, a packet is rejected before another fault can drop it in silence.
	priority := *nftables.ChainPriorityFilter
	if link.Reject {
		priority--
	}
	chain := func(name string, hook *nftables.ChainHook) *nftables.Chain {
		return f.conn.AddChain(&nftables.Chain{
			Name: name, Table: table, Type: nftables.ChainTypeFilter, Hooknum: hook, Priority: &priority,
		})
	}
	in, out := chain("in", nftables.ChainHookInput), chain("out", nftables.ChainHookOutput)
	for _, m := range matches {
		for _, end := range verdicts(link) {
			rule := &nftables.Rule{Table: table, Chain: in, Exprs: slices.Concat(m.tests, end)}
			if m.outgoing {
				rule.Chain = out
			}
			f.conn.AddRule(rule)
		}
	}
	if err := f.conn.Flush(); err != nil {
		return fmt.Errorf("nftables: %w", err)
	}
	f.chains[id] = []*nftables.Chain{in, out}
	return nil
}

func (f *filter) remove(id int) (packets int64, err error) {
	chains, ok := f.chains[id]
	if !ok {
		return 0, nil
	}
	for _, chain := range chains {
		rules, err := f.conn.GetRules(chain.Table, chain)
		if err != nil {
			return 0, fmt.Errorf("nftables: %w", err)
		}
		for _, rule := range rules {
			for _, step := range rule.Exprs {
				if counter, ok := step.(*expr.Counter); ok {
					packets += int64(counter.Packets)
				}
			}
		}
	}
	f.conn.DelTable(chains[0].Table)
	if err := f.conn.Flush(); err != nil {
		return packets, fmt.Errorf("nftables: %w", err)
	}
	delete(f.chains, id)
	return packets, nil
}
