package nodecfg

// Inside zabd an id of zero means no server. ZooKeeper keeps -1 for that, and takes
// every other 64-bit number, so the two trade places. The order of ids is unchanged.

// IDOf returns zabd's id for one that zoo.cfg or myid gives, which is not -1.
func IDOf(written int64) int {
	if written == 0 {
		return -1
	}
	return int(written)
}

// Written undoes IDOf, for whatever people and clients see.
func Written(id int) int64 {
	if id == -1 {
		return 0
	}
	return int64(id)
}
