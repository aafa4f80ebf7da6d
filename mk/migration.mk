.PHONY: migration

migration: ## import Apache's data after 20 kills in mid-snapshot, time a million nodes, and fuzz the reader
	go test ./dev/migration -count 1 -timeout 1h -v -seeds 20 -bench . -benchtime 3x
	go test ./internal/apachedata -run '^$$' -fuzz FuzzRead -fuzztime 1m -fuzzminimizetime 100x
