.PHONY: app-matrix fuzz-proxy

# The seeds of each bug and of each correct version, and how many runs go on at once.
BUG_SEEDS ?= 10
CORRECT_SEEDS ?= 20
APP_JOBS ?= 2

app-matrix: ## the example applications on many seeds, and Patroni's failover: about two hours
	go test -v -timeout 0 -parallel $(APP_JOBS) ./dev/apps -bug-seeds $(BUG_SEEDS) -correct-seeds $(CORRECT_SEEDS)

fuzz-proxy: ## fuzz the applications' proxy for ten minutes
	go test -run '^$$' -fuzz FuzzBytesPassUnchanged -fuzztime 10m -timeout 0 ./internal/proxy
