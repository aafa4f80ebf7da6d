.PHONY: planted

planted: ## hunt each planted bug with swarm; PLANTED takes flags and names, such as "-seed 5000001 watches"
	@go run ./dev/planted $(PLANTED)
