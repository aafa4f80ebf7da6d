.PHONY: bench-docker

bench-docker: ## time a Docker run's set-up and teardown, its rate of recording, and how soon a trigger acts
	go test ./cluster/docker -run '^$$' -bench SetUpAndTearDown -benchtime 5x
	go test ./runner/internal/trial -run '^$$' -bench Recording -benchtime 3x -count 3
	go test ./cluster/docker -run '^$$' -bench Trigger -benchtime 200x
