- name: next-batch-counted-durable
  like: ClickHouse Keeper 102629
  story: An fsync also acknowledges the batch that gathered while it ran.
  faults: 2
  edits:
    - file: internal/zabd/server/storage.go
      find: writes := job.writes
      replace: |-
        writes := job.writes
        if s.next != nil {
          writes, s.next.writes = writes+s.next.writes, 0
        }
    - file: internal/zabd/server/storage.go
      find: if j.writes == 0 && j.view == nil {
      replace: if len(j.steps) == 0 && j.view == nil {

- name: write-error-ignored
  like: ZOOKEEPER-4882
  story: A failed log write is logged and the server carries on from memory.
  faults: 2
  edits:
    - file: internal/zabd/server/storage.go
      find: "case job.err != nil:"
      replace: "case job.err != nil && job.Background:"

- name: directory-not-synced
  story: A new file is synced, but not its directory entry.
  faults: 1
  edits:
    - file: store/disk/files.go
      find: return files.SyncDir(path.Dir(name))
      replace: _ = path.Dir(name); return nil

- name: recovered-log-not-synced
  story: Recovery takes what a killed server left in the page cache for durable.
  faults: 2
  edits:
    - file: store/disk/open.go
      find: if err := log.file.Sync(); err != nil { return err }
      replace: ""

- name: epoch-written-in-place
  like: ZOOKEEPER-1653
  story: An epoch file is overwritten, not replaced.
  faults: 1
  edits:
    - file: store/disk/files.go
      find: temporary := name + temporarySuffix
      replace: |-
        temporary := name + temporarySuffix
        if strings.HasSuffix(name, "Epoch") {
          temporary = name
        }
