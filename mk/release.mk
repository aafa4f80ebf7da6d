.PHONY: apidiff cross snapshot

# The commit of the last release. Every exported name in it is a promise.
LAST_RELEASE := 16c5b8e

apidiff: $(APIDIFF) ## fail if the exported Go API breaks a program written against the last release
	dev/apidiff.sh $(APIDIFF) $(LAST_RELEASE)

cross: ## check that everything compiles for macOS on arm64
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build ./...

snapshot: $(GORELEASER) ## build the release archives for Linux and macOS into dist/
	$(GORELEASER) release --snapshot --clean
