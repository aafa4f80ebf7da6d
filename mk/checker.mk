.PHONY: bench-checker check-properties

bench-checker: ## time the checker beside Porcupine alone; needs 16 GiB. CASES=MillionFromFile for less
	go test ./checker -run '^$$' -bench '^Benchmark$(CASES)' -benchtime 1x -timeout 1h

check-properties: ## compare the checks with Porcupine on 100,000 random histories each
	go test ./checker/internal/register
	go test ./checker -run 'AgreesWithPorcupine|Tangled|LettingGo' -histories 100000
