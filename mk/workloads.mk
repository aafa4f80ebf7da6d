.PHONY: workloads

workloads: ## run every workload under faults on 1,000 simulator seeds, and then all together in Docker
	go test ./workloads -run TestEveryWorkloadIsValidUnderFaults -seeds 1000 -timeout 0 -v
	go run ./cmd/zabotage run everything --on docker
