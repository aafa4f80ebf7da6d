.PHONY: bench

bench: ## run zabd and Apache in turn and print the ratios; BENCH='-rows writes,reads -rounds 1' for less, BASELINE=path for another zabd too
	CGO_ENABLED=0 go build -o bin/ ./cmd/zabd ./dev/compare
	bin/compare -zabd bin/zabd -baseline '$(BASELINE)' $(BENCH)
