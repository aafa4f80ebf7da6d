.PHONY: snapshot

snapshot: $(GORELEASER) ## build the release archives for Linux and macOS into dist/
	$(GORELEASER) release --snapshot --clean
