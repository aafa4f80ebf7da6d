.PHONY: clients fuzz-client-frames

clients: ## third-party clients against zabd and Apache, with all of kazoo's suite on both
	go test -v -timeout 40m ./dev/thirdparty -kazoo.whole

fuzz-client-frames: ## fuzz the client protocol's decoder, then a whole node through it, ten minutes each
	go test -run '^$$' -fuzz FuzzFrame -fuzztime 10m -timeout 0 ./internal/wire
	go test -run '^$$' -fuzz FuzzClientStream -fuzztime 10m -timeout 0 ./internal/zabd/host
