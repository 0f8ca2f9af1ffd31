.PHONY: run doctor build test smoke bench lint generate
.DEFAULT_GOAL := build

# Becomes rrscope, so that signals reach it, with the userland and softticks that its sandboxes need.
RRSCOPE = userland=$${RRSCOPE_USERLAND:-$$(docker/userland root)} && \
	softticks=$${RRSCOPE_SOFTTICKS:-$$(docker/userland softticks)} && \
	RRSCOPE_USERLAND=$$userland RRSCOPE_SOFTTICKS=$$softticks exec build/rrscope

# Runs the service with no Docker. RRSCOPE_* variables pass through, and the workspace is this folder unless one says otherwise.
run: build
	@$(RRSCOPE) serve

doctor: build
	@$(RRSCOPE) doctor

build:
	@.ci/need go:golang-go gcc:build-essential
	go build -o build/rrscope ./cmd/rrscope

# TESTFLAGS go to go test, such as TESTFLAGS=-race.
test:
	@.ci/need-for-tests
	@docker/userland softticks >/dev/null
	go test -vet=off -timeout 30m $(TESTFLAGS) ./...

# Builds the container from a fresh clone of HEAD, and runs the main job against it.
smoke:
	docker/smoke

# One package at a time, so that no benchmark competes with another.
bench:
	go test -p 1 -timeout 60m -run xxx -bench . -benchtime 1x ./web/bench ./web/dashboard ./docker/softticks/...

lint:
	.ci/lint

# Rewrites docs/tools.md and the schema snapshots from the tools' declarations.
generate:
	go test ./web/tools -count 1 -run 'TestReferencePage|TestSchemaSnapshots' -update
