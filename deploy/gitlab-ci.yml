# An example .gitlab-ci.yml. The engine is in another container, and zabotage
# reaches the ensemble through the Docker API alone.
#
# docker:dind needs a runner with `privileged = true` and "/certs/client" among its volumes, as
# GitLab's hosted ones are. On any other, remove the service and the DOCKER_ variables, and use --on sim.

zabotage:
  image: golang:1.26
  services:
    - docker:28-dind
  variables:
    DOCKER_HOST: tcp://docker:2376
    DOCKER_TLS_CERTDIR: /certs
    DOCKER_TLS_VERIFY: "1"
    DOCKER_CERT_PATH: /certs/client
    CGO_ENABLED: "0"
  script:
    # Not `go run`, which would turn every exit code into 1.
    # In another project, install from a clone: go install -C path/to/zabotage ./cmd/zabotage
    - go install ./cmd/zabotage
    - zabotage run default --on docker --out run
  artifacts:
    when: always
    paths: [run]
    reports:
      junit: run/junit.xml
