version: 2
project_name: zabotage

env:
  # Static binaries run in an image that holds nothing else.
  - CGO_ENABLED=0

builds:
  - id: zabotage-linux
    main: ./cmd/zabotage
    goos: [linux]
    goarch: &processors [amd64, arm64]
    ldflags: &stripped [-s -w]
    hooks:
      post:
        - mkdir -p dist/for-containers
        - cp "{{ .Path }}" "dist/for-containers/zabotage-linux-{{ .Arch }}"
  - id: zabotage-darwin
    main: ./cmd/zabotage
    goos: [darwin]
    goarch: *processors
    ldflags: *stripped
  - id: zabd-linux
    main: ./cmd/zabd
    binary: zabd
    goos: [linux]
    goarch: *processors
    ldflags: *stripped
  - id: zabd-darwin
    main: ./cmd/zabd
    binary: zabd
    goos: [darwin]
    goarch: *processors
    ldflags: *stripped

archives:
  - id: linux
    ids: [zabotage-linux, zabd-linux]
    files: [README.md, docs]
  # A Mac's containers need a Linux binary, for the engine's processor, which need not be the Mac's.
  - id: darwin
    ids: [zabotage-darwin, zabd-darwin]
    files:
      - README.md
      - docs
      - src: dist/for-containers/zabotage-linux-*
        strip_parent: true

changelog:
  sort: asc
