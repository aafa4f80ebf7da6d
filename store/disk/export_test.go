package disk

// Reseal corrects the checksums of a log file, so that a fuzzer gets past them.
func Reseal(log []byte) {
	if len(log) < logHeaderSize {
		return
	}
	bigEndian.PutUint32(log[logHeaderSize-4:], checksum(log[:logHeaderSize-4]))
	for rest := log[logHeaderSize:]; len(rest) >= frameHeaderSize; {
		end := min(len(rest), frameHeaderSize+int(bigEndian.Uint32(rest[40:])))
		bigEndian.PutUint32(rest[44:], checksum(rest[frameHeaderSize:end]))
		bigEndian.PutUint32(rest[52:], checksum(rest[:52]))
		rest = rest[end:]
	}
}
