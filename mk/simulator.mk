SEEDS ?= 1-10000

.PHONY: swarm bench-simulator

swarm: ## run a swarm campaign in the simulator (SEEDS=1-10000)
	go run ./cmd/zabotage campaign swarm --on sim --seeds $(SEEDS) --max-unknown 1

bench-simulator: ## measure the simulator against real time, and on one core against two
	go test ./runner -run '^$$' -bench 'BenchmarkSimulator$$' -cpu 1 -benchtime 3s -count 3
	go test ./runner -run '^$$' -bench 'BenchmarkLongRun$$' -cpu 1 -benchtime 1x -count 3
	go test ./runner -run '^$$' -bench 'BenchmarkCampaignScaling$$' -benchtime 1x -count 3
