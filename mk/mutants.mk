.PHONY: mutants frame-mutants

MUTANT_SEED ?= 1
MUTANT_COUNT ?= 150

mutants: ## hunt MUTANT_COUNT mechanical mutants of zabd, drawn by MUTANT_SEED, for 30 CPU seconds each
	@go run ./dev/planted -mutants $(MUTANT_COUNT) -seed $(MUTANT_SEED) -cpu 30s

frame-mutants: ## change one frame of valid histories, 10,000 times; MUTANTS takes flags, such as "-seed 500 -only event"
	go test ./dev/frames -v -timeout 1h -run 'Simulated|NoZxid' -seeds 30 -mutants 250 $(MUTANTS)
	go test ./dev/frames -v -timeout 1h -run Apache -mutants 2500 $(MUTANTS)
