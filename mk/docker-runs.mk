# Long runs in Docker. All but the first two need Debian's zookeeper package.
.PHONY: docker-soak docker-starved apache-control apache-bugs apache-hunt

docker-soak: build ## zabd in Docker: default on 20 seeds, everything on 10, hunt for 15 minutes
	bin/zabotage campaign default --on docker --seeds 1-20
	bin/zabotage campaign everything --on docker --seeds 1-10
	bin/zabotage run hunt --on docker --duration 15m

# The loops end by themselves if make is killed. Unknown (exit 3) is a pass: a slow machine may prove too little.
BUSY_LOOPS ?= 8
docker-starved: build ## ten runs in Docker beside eight busy loops, of which none may be invalid
	@loops=; trap 'kill $$loops' EXIT; trap exit INT TERM; \
	for _ in $$(seq $(BUSY_LOOPS)); do (while kill -0 $$$$; do :; done) 2>/dev/null & loops="$$loops $$!"; done; \
	bin/zabotage campaign timing all-workloads --on docker --seeds 1-5 || test $$? = 3

apache-control: build ## Apache as the checkers' control: every workload, 20 seeds
	bin/zabotage campaign all-workloads --server apache --seeds 1-20

apache-bugs: build ## reproduce the bugs of Apache ZooKeeper 3.8.0, five times each
	bin/zabotage campaign $(basename $(notdir $(wildcard scenario/builtin/apache-*.yaml))) --server apache --seeds 1-5; test $$? = 1

apache-hunt: build ## search Apache for 30 minutes, knowing no bug
	bin/zabotage run hunt --server apache
