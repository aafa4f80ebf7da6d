.PHONY: bench-report

bench-report: ## measure the size and opening time of a million-operation report
	go test -run '^$$' -bench MillionOperations -benchtime 5x ./internal/report
