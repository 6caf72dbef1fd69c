.PHONY: build demo test lint lint-scripts bench simulate generate image

IMAGE ?= skerry:dev
SEEDS ?= 5000

build: ## Both binaries, in target/release
	cargo build --locked --release

demo: ## Start a node, load the sample and search it
	cargo run --locked --release -p skerry -- demo

test: ## Every test that needs only Rust
	cargo test --locked --workspace

lint:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

lint-scripts: ## Needs the tools in .ci/requirements.txt
	ruff format --check
	ruff check
	mypy
	shellcheck .ci/run .ci/suites .ci/e2e

bench: ## Needs SERVERS="URL=PID URL=PID": a running Skerry, then a running OpenSearch
	python3 -B bench/run.py $(SERVERS)

simulate: ## SEEDS seeded runs of whole clusters under faults
	cargo run --locked --release -p skerry-simulator -- --seeds $(SEEDS)

generate: ## Rewrite crds/, the chart's copy of them and the plain manifests
	UPDATE_GENERATED=1 cargo test --locked -p skerry-kubernetes
	UPDATE_GENERATED=1 cargo test --locked -p skerry-e2e -- --ignored chart::

image:
	docker build --tag $(IMAGE) .
