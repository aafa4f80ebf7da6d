.PHONY: differential fuzz-storage bench-store

SEED ?= 1
FUZZTIME ?= 10m

differential: ## compare zabd with Apache on 100,000 random requests; SEED=N for others
	go test ./dev/differential -count 1 -timeout 1h -v -operations 100000 -seed $(SEED)

fuzz-storage: ## fuzz transactions, logs and snapshots, each for FUZZTIME
	for target in store:FuzzRequest store:FuzzTransaction store:FuzzSnapshot store/disk:FuzzLog store/disk:FuzzSnapshotFile; do \
		go test "./$${target%:*}" -run '^$$' -fuzz "^$${target#*:}\$$" -fuzztime $(FUZZTIME) || exit; \
	done

bench-store: ## measure the tree alone, with 100,000 and a million nodes
	go test ./store -run '^$$' -bench . -benchmem
