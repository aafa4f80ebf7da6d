.PHONY: planted accounts

planted: ## hunt each planted bug with swarm; PLANTED takes flags and names, such as "-seed 5000001 watches"
	@go run ./dev/planted $(PLANTED)

accounts: ## compare the reports' accounts of lost writes with what the simulator saw; takes PLANTED too
	@go run ./dev/planted -accounts -cpu 30s $(PLANTED)
