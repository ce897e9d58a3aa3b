# Each target creates the virtual environment it needs, from the versions in constraints.txt.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --constraint constraints.txt
CPU_TORCH := $(if $(filter cpu,$(TORCH)),$(INSTALL) torch --index-url https://download.pytorch.org/whl/cpu)
DATA := agents/chain_reaction_agents/data
# Many tests wait for a browser or for another process, so it takes three workers to keep two cores busy.
WORKERS ?= 3
PYTEST := $(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile --no-loadscope-reorder
RUN := runs/$(shell date +%Y%m%d-%H%M%S)

.PHONY: demo test lint quick release lowest wheels x86-64 benchmark docs \
	books proof value value-7x7 value-classic-5x5 value-classic alphazero klent policy ppo \
	ppo-features ppo-features-7x7 ppo-features-classic-5x5 ppo-features-classic

demo: .venv/.train
	$(BIN)/chain-reaction train --out $(RUN)/ppo --minutes 2.5
	$(BIN)/chain-reaction selfplay --out $(RUN)/value --minutes 0.5
	$(BIN)/chain-reaction scorecard $(RUN)/ppo
	$(BIN)/chain-reaction scorecard $(RUN)/value

test: .venv/.test
	$(MAKE) --jobs 2 lint docs
	$(BIN)/python -m compileall -q chain_reaction_env agents  # once, for the hundreds of processes that tests start
	$(PYTEST)

lint: .venv/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The site is then at build/docs/index.html. A warning or a broken link fails the build.
docs: .venv/.test
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . build/docs

quick: .venv/.test
	$(PYTEST) -m "not slow and not release"

# What only a release needs: cold caches, the wheel, kills, and the slowest of similar cases.
# Then each documented target runs in a clone of its own, so that none relies on what another has installed.
release: test
	$(PYTEST) -m release
	for target in demo docs quick benchmark; do \
		rm -rf build/fresh && git clone --quiet . build/fresh && $(MAKE) -C build/fresh $$target || exit; done

# Other machines and versions. These take long, and fetch a lot.

lowest: .venv/.test
	$(BIN)/uv venv --clear --python $(BIN)/python build/lowest
	$(BIN)/uv pip install --python build/lowest --resolution lowest-direct --only-binary open-spiel --editable ".[all]"
	$(BIN)/uv pip install --python build/lowest hypothesis httpx pytest pytest-timeout pytest-xdist scipy
	NUMBA_CACHE_DIR=$(CURDIR)/build/lowest/numba build/lowest/bin/pytest --numprocesses auto --maxprocesses 4 \
		--dist loadfile -m "not slow and not release" --ignore tests/page -k "not torchrl"

wheels: .venv/.test
	$(BIN)/python scripts/measure/check_wheels.py

x86-64: .venv/.test
	mkdir -p build
	$(BIN)/python scripts/measure/same_games.py > build/games-here.txt
	scripts/measure/on_x86_64.sh scripts/measure/same_games.py > build/games-x86-64.txt
	diff build/games-here.txt build/games-x86-64.txt && echo "x86-64 plays the same games"

benchmark: .venv/.benchmark
	$(BIN)/python scripts/measure/benchmark

# Rebuilding what ships. `policy` learns from the shipped `value`.

books: .venv/.train
	for rules in paper-5x5 paper-7x7 classic-5x5 classic-9x6; do \
		$(BIN)/chain-reaction openings $(RUN)/$$rules.json --rules $$rules --training 8000 --evaluation 4000 || exit; done
	cp $(RUN)/*.json chain_reaction_env/books/

proof: .venv/.train
	$(BIN)/chain-reaction solve --out $(RUN)/paper-5x5.proof
	cp $(RUN)/paper-5x5.proof $(DATA)/

# A run that was stopped goes on from its folder. Delete the folder to train afresh.
define baseline
	$(BIN)/chain-reaction $(if $(filter ppo-features,$(1)),train,selfplay --algo $(1)) \
		--out runs/$(1)-$(2) --threads 1 --rules $(2) $(3) \
		$(if $(wildcard runs/$(1)-$(2)/checkpoint.safetensors),--resume)
	cp runs/$(1)-$(2)/agent.safetensors $(DATA)/$(1)-$(2).safetensors
endef

value: .venv/.train
	$(call baseline,value,paper-5x5,--steps 200000000)

value-7x7: .venv/.train
	$(call baseline,value,paper-7x7,--steps 80000000)

value-classic-5x5: .venv/.train
	$(call baseline,value,classic-5x5,--steps 40000000)

value-classic: .venv/.train
	$(call baseline,value,classic-9x6,--steps 30000000)

alphazero: .venv/.train
	$(call baseline,alphazero,paper-5x5,--steps 4800000 --blocks 9 --batch 256 --window 50000)

klent: .venv/.train
	$(call baseline,klent,paper-5x5,--steps 21500000 --channels 48 --blocks 12 --learning-rate 0.007 --trace 0.6)

policy: .venv/.train
	$(call baseline,policy,paper-5x5,--steps 3250000 --channels 80 --blocks 15 --learning-rate 0.005 \
		--teacher value:depth=2)

ppo: .venv/.train
	$(call baseline,ppo,paper-5x5,--steps 13000000 --blocks 6 --games 512 --batch 512 --learning-rate 0.008 \
		--clip 0.3 --entropy 0.03 --discount 0.985 --shaping 1 --value-weight 10 --empty-share 0.05)

LARGER := --width 96 --layers 3 --games 512 --batch 512 --learning-rate 0.004

ppo-features: .venv/.train
	$(call baseline,ppo-features,paper-5x5,$(LARGER) --steps 32000000 --eval-every 4000000)

ppo-features-7x7: .venv/.train
	$(call baseline,ppo-features,paper-7x7,$(LARGER) --steps 17600000 --eval-every 8800000 --self-play 0.95)

ppo-features-classic-5x5: .venv/.train
	$(call baseline,ppo-features,classic-5x5,$(LARGER) --steps 10000000 --eval-every 2000000)

ppo-features-classic: .venv/.train
	$(call baseline,ppo-features,classic-9x6,$(LARGER) --steps 10000000 --eval-every 2500000)

# A .venv that an older Python left behind is made afresh.
.venv/.checked:
	@$(PYTHON) scripts/measure/check_setup.py
	@$(BIN)/python scripts/measure/check_setup.py 2>/dev/null || $(PYTHON) -m venv --clear .venv
	$(INSTALL) --upgrade pip
	touch $@

.venv/.train: .venv/.checked pyproject.toml constraints.txt
	@$(BIN)/python scripts/measure/check_setup.py train
	$(CPU_TORCH)
	$(INSTALL) --editable ".[train]"
	touch $@

.venv/.test .venv/.benchmark: .venv/.%: .venv/.checked pyproject.toml constraints.txt
	@$(BIN)/python scripts/measure/check_setup.py train
	$(CPU_TORCH)
	$(INSTALL) --editable ".[all]" --group $*
	$(INSTALL) --no-deps gymnax
	touch $@
