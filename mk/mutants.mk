.PHONY: mutants

mutants: ## change one frame of valid histories, 10,000 times; MUTANTS takes flags, such as "-seed 500 -only event"
	go test ./dev/mutants -v -timeout 1h -run 'Simulated|NoZxid' -seeds 30 -mutants 250 $(MUTANTS)
	go test ./dev/mutants -v -timeout 1h -run Apache -mutants 2500 $(MUTANTS)
