.PHONY: build demo test lint lint-scripts lint-console lint-licenses bench simulate generate image dist archive chart

IMAGE ?= skerry:dev
SEEDS ?= 5000
CARGO_TARGET_DIR ?= target
DIST ?= $(CARGO_TARGET_DIR)/dist
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
PLATFORM = $(shell rustc --print host-tuple)
RELEASE = skerry-$(VERSION)-$(PLATFORM)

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
	shellcheck .github/collect-licenses .ci/install .ci/run .ci/suites .ci/e2e

lint-console: ## Needs Node.js
	npm --prefix shard-server/console ci
	npm --prefix shard-server/console run check

lint-licenses: ## Needs cargo-deny
	cargo deny --locked check licenses

bench: ## Needs SERVERS="URL=PID URL=PID": a running Skerry, then a running OpenSearch
	python3 -B bench/run.py $(SERVERS)

simulate: ## SEEDS seeded runs of whole clusters under faults
	cargo run --locked --release -p skerry-simulator -- --seeds $(SEEDS)

generate: ## Rewrite crds/, the chart's copy of them and the plain manifests
	UPDATE_GENERATED=1 cargo test --locked -p skerry-kubernetes
	UPDATE_GENERATED=1 cargo test --locked -p skerry-e2e -- --ignored chart::

image:
	docker build --tag $(IMAGE) .

dist: archive chart ## What a release publishes, in target/dist

archive: build ## Both binaries, with the licences of all that is in them. Needs jq
	rm -rf "$(DIST)/$(RELEASE)"
	mkdir -p "$(DIST)/$(RELEASE)/licenses/uap-core"
	cp "$(CARGO_TARGET_DIR)/release/skerry" "$(CARGO_TARGET_DIR)/release/skerry-operator" LICENSE README.md "$(DIST)/$(RELEASE)"
	cp crates/ingest/data/user_agents.LICENSE "$(DIST)/$(RELEASE)/licenses/uap-core/LICENSE"
	.github/collect-licenses "$(PLATFORM)" "$(DIST)/$(RELEASE)/licenses"
	tar -czf "$(DIST)/$(RELEASE).tar.gz" -C "$(DIST)" "$(RELEASE)"
	rm -r "$(DIST)/$(RELEASE)"

chart: ## Needs Helm
	helm lint --strict charts/skerry-operator
	helm package charts/skerry-operator --version $(VERSION) --app-version $(VERSION) --destination "$(DIST)"
