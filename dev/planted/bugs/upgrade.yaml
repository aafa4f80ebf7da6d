- name: old-log-misread
  story: The last byte of an entry in a log of format 1 is read with its lowest bit set, where that makes it another digit.
  faults: 1
  edits:
    - file: store/disk/replay.go
      find: r.entries.add(entry.Zxid)
      replace: |
        r.entries.add(entry.Zxid)
        if end := len(entry.Payload) - 1; log.header.format == 1 && entry.Payload[end] >= '0' && entry.Payload[end] <= '9' {
          entry.Payload[end] |= 1
        }
