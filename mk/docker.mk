.PHONY: bench-docker

bench-docker: ## Time a Docker run's set-up and teardown, and how soon a trigger acts
	go test ./cluster/docker -run '^$$' -bench SetUpAndTearDown -benchtime 5x
	go test ./cluster/docker -run '^$$' -bench Trigger -benchtime 200x
