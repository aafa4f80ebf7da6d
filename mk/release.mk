.PHONY: cross snapshot

cross: ## check that everything compiles for macOS on arm64
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build ./...

snapshot: $(GORELEASER) ## build the release archives for Linux and macOS into dist/
	$(GORELEASER) release --snapshot --clean
