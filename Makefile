# Each target installs what it needs into a cache; see scripts/tools.sh.

# Every target builds the same set of crates and features, so dependencies compile once.
EVERYTHING = --locked --workspace --all-features
# As `cargo test` builds, which then has nothing left to do.
BUILD = cargo build $(EVERYTHING) --profile test
TOOLS = $(shell scripts/tools.sh)/bin
GO = GOROOT= GOTOOLCHAIN=local CGO_ENABLED=0 $(TOOLS)/go
TARGET = $(or $(CARGO_TARGET_DIR),target)

# $(call pack,FOLDER,PROGRAMS) makes an image of each program, named after it.
pack = for program in $(2); do \
	scripts/image.sh $$program $(1)/$${program\#\#*/}.tar || exit; done
PRODUCT = weir-operator weir-sidecar
TESTED = $(PRODUCT) weir-test-app weir-test-consumer
# Runs examples/cluster/, and then the command that follows or else a shell.
EXAMPLE = scripts/with-cluster.sh $(patsubst %,$(TARGET)/debug/images/%.tar,$(PRODUCT) worker) -- \
	scripts/cluster/example.sh $(TARGET)/debug

.PHONY: test test-services test-cluster cluster dev-images lint bench bench-services bench-cluster \
	audit test-install test-upgrade test-flux test-collector test-registry test-oldest-kubernetes test-release chaos chaos-soak chaos-large image chart crds
# The tiers would starve each other.
.NOTPARALLEL:

# $(call if-root,TARGET) makes a target that needs the cluster, or says that it did not.
ifeq ($(shell id -u),0)
if-root = $(MAKE) --no-print-directory $(1)
else
if-root = printf '%s\n' '' 'The cluster tier DID NOT RUN, because its kubelet needs root. To run it:' \
	'  sudo --preserve-env env "PATH=$$PATH" make $(1)' >&2
endif

# Every test. ONLY=name picks some.
test: test-services
	@$(call if-root,test-cluster)

# With etcd, kube-apiserver and Apache Kafka on loopback.
# The tests mostly wait, so more of them run at once than there are cores.
test-services:
	$(BUILD) --bins --examples --tests
	$(GO) -C tests/clients/go build -o $(abspath $(TARGET))/debug/ ./...
	scripts/java-client.sh google > /dev/null
	PATH=$(TOOLS):$$PATH npm --prefix tests/clients/kafkajs --silent ci
	PATH=$(TOOLS):$$PATH npm --prefix examples/express --silent ci
	scripts/with-services.sh cargo test $(EVERYTHING) --no-fail-fast -- --test-threads 4 $(ONLY)

# With real pods, in a one-node cluster.
test-cluster: dev-images
	$(BUILD) --test cluster
	scripts/with-cluster.sh $(TESTED:%=$(TARGET)/debug/images/%.tar) -- \
		cargo test $(EVERYTHING) --test cluster -- --test-threads 1 $(ONLY)
	$(if $(ONLY),,$(EXAMPLE) scripts/cluster/check-example.sh)

# A shell in a one-node cluster, with the chart, Kafka and an example running.
cluster: dev-images
	@$(EXAMPLE)

dev-images:
	@scripts/cluster/requirements.sh
	$(BUILD) --bins --examples
	@$(call pack,$(TARGET)/debug/images,$(addprefix $(TARGET)/debug/,$(TESTED) examples/worker))

# Formatting, linters and types. That crds/ is current is a test.
# --all-targets leaves out the cluster, upgrade, flux, collector and registry tests, as a plain `cargo test` must.
# The engine and the sidecar must build without Kubernetes.
lint:
	cargo fmt --all --check
	cargo clippy $(EVERYTHING) --all-targets -- --deny warnings
	cargo clippy $(EVERYTHING) --test cluster --test upgrade --test flux --test collector --test registry -- --deny warnings
	cargo clippy --locked --package weir-policy --no-default-features -- --deny warnings
	cargo tree --locked --package weir-sidecar --edges normal --prefix none > $(TARGET)/sidecar-crates
	! grep -E '^(kube|k8s-openapi|schemars) ' $(TARGET)/sidecar-crates
	$(TOOLS)/shellcheck .ci/run $(shell git ls-files '*.sh')
	$(TOOLS)/ruff check
	$(TOOLS)/ruff format --check
	$(TOOLS)/mypy --strict examples tests/clients tests/tests/apps tests/tests/chaos tests/tests/integrations
	$(GO) -C tests/clients/go vet ./...
	$(TOOLS)/biome check --indent-style space tests/clients/kafkajs/consumer.js examples/express/server.js
	PATH=$(TOOLS):$$PATH npm --prefix examples/express --silent ci
	PATH=$(TOOLS):$$PATH npm --prefix examples/express --silent run check
	! $(TOOLS)/gofmt -l tests/clients | grep .
	scripts/java-client.sh parallel > /dev/null
	scripts/java-client.sh google > /dev/null
	$(TOOLS)/helm lint --strict charts/weir
	$(TOOLS)/actionlint -shellcheck $(TOOLS)/shellcheck .github/workflows/*.yaml examples/gitops/pull-request.yaml
	$(TOOLS)/cargo-deny --locked check licenses bans sources

audit:
	$(TOOLS)/cargo-deny --locked check advisories

test-install:
	scripts/check-install.sh

# Today's code against the last release. ONLY=sidecars, ONLY=tests or ONLY=api picks a part.
test-upgrade:
	scripts/check-upgrade.sh $(ONLY)

# Flux's own library judges status and drift. It takes over a minute to compile, and so does vetting
# its caller, which is therefore done here and not in `lint`.
test-flux:
	$(GO) -C tests/clients/flux vet ./...
	$(GO) -C tests/clients/flux build -o $(abspath $(TARGET))/debug/ ./...
	$(BUILD) --bin weir-operator --test flux
	scripts/with-services.sh cargo test $(EVERYTHING) --test flux -- --test-threads 4 $(ONLY)

# OpenTelemetry's own Collector takes the sidecar's spans. It is as slow to compile and to vet.
test-collector:
	$(GO) -C tests/clients/collector vet ./...
	$(GO) -C tests/clients/collector build -o $(abspath $(TARGET))/debug/ ./...
	$(BUILD) --bin weir-sidecar --test collector
	scripts/with-services.sh cargo test $(EVERYTHING) --test collector -- --test-threads 4 $(ONLY)

# Confluent's serializers write records, and Apicurio Registry keeps their schemas.
test-registry:
	$(BUILD) --bin weir-sidecar --test registry
	scripts/with-registry.sh scripts/with-services.sh cargo test $(EVERYTHING) --test registry

# The chart, and the tests that use an API server, on the oldest Kubernetes that the chart allows.
# It has no pod-level resources.
WITH_API_SERVER = --test kubernetes --test integrations --test end_to_end
test-oldest-kubernetes:
	$(BUILD) --bins --examples $(WITH_API_SERVER)
	scripts/check-oldest-kubernetes.sh cargo test $(EVERYTHING) $(WITH_API_SERVER) --no-fail-fast -- \
		--test-threads 4 --skip pod_level $(ONLY)

# What the release workflow does after its builds, against a registry on loopback.
test-release:
	scripts/check-release.sh

chaos: chaos-soak chaos-large

# A million records through seeded faults, without tenants and then with. `make test` has one round of the first seven.
chaos-soak: PROFILE = test
chaos-soak:
	cargo build $(EVERYTHING) --profile $(PROFILE) --bin weir-sidecar --test chaos
	WEIR_CHAOS_ROUNDS=$(or $(ROUNDS),7) WEIR_SEED=$(or $(SEED),$$$$) \
		scripts/with-services.sh cargo test $(EVERYTHING) --profile $(PROFILE) --test chaos -- --include-ignored --nocapture --skip large::

# Ten million through an optimised build, at first beside the released sidecar, and then with tenants, a filter and seeks.
chaos-large: PROFILE = dist
chaos-large:
	scripts/check-upgrade.sh build
	cargo build $(EVERYTHING) --profile $(PROFILE) --bin weir-sidecar --test chaos
	WEIR_CHAOS_RECORDS=$(or $(RECORDS),10000000) WEIR_CHAOS_ROUNDS=$(or $(ROUNDS),4) WEIR_SEED=$(or $(SEED),$$$$) \
		WEIR_RELEASED_SIDECAR=$(abspath $(TARGET))/upgrade/weir-sidecar $(if $(filter dist,$(PROFILE)),WEIR_BENCH=1) \
		scripts/with-services.sh cargo test $(EVERYTHING) --profile $(PROFILE) --test chaos -- --ignored --nocapture large::

# The figures of docs/benchmarks.md, from programs that are built as for the images.
bench: bench-services
	@$(call if-root,bench-cluster)

bench-services bench-cluster: export WEIR_BENCH = 1

bench-services:
	scripts/java-client.sh parallel > /dev/null
	cargo build $(EVERYTHING) --profile dist $(PRODUCT:%=--bin %) --bench scenarios
	scripts/with-services.sh cargo bench $(EVERYTHING) --profile dist --bench scenarios -- $(ONLY)

bench-cluster:
	@scripts/cluster/requirements.sh
	cargo build $(EVERYTHING) --profile dist $(TESTED:%=--bin %) --bench cluster
	$(call pack,$(TARGET)/dist/images,$(TESTED:%=$(TARGET)/dist/%))
	scripts/with-cluster.sh $(TESTED:%=$(TARGET)/dist/images/%.tar) -- \
		cargo bench $(EVERYTHING) --profile dist --bench cluster -- $(ONLY)

# The two images for this machine's architecture, as archives in target/images/.
image:
	cargo build $(EVERYTHING) --profile dist $(PRODUCT:%=--bin %)
	$(call pack,$(TARGET)/images,$(PRODUCT:%=$(TARGET)/dist/%))

# The chart, as an archive in target/.
chart:
	$(TOOLS)/helm package charts/weir --destination $(TARGET)

crds:
	$(BUILD) --bin weir-operator
	for name in pipelines pipelinejobs; do \
		$(TARGET)/debug/weir-operator crds $$name > crds/$$name.weir.dev.yaml || exit; done
	cp crds/*.yaml charts/weir/files/
