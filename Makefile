PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
READY := .venv/installed

.PHONY: recover test lint validate bench schema

recover: $(READY)  ## Run the default design
	$(BIN)/jsdmcheck recover --overwrite

test: $(READY)
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

validate: $(READY)  ## Regenerate results/. The crosschecks need Rscript with glmmTMB and Hmsc
	$(BIN)/python benchmarks/record_results.py

bench: $(READY)  ## Time the engines beside their peers. Needs Rscript with unmarked, glmmTMB and Hmsc
	$(BIN)/python benchmarks/against_unmarked.py
	$(BIN)/python benchmarks/against_glmmtmb.py
	$(BIN)/python benchmarks/against_gllvm.py $(if $(DATA),--data $(DATA))
	$(BIN)/python benchmarks/odds_ratios.py
	$(BIN)/python benchmarks/commands.py
	$(BIN)/python benchmarks/against_hmsc.py $(if $(DATA),--data $(DATA)/planted)

schema: $(READY)
	$(BIN)/jsdmcheck schema config > docs/config.schema.json
	$(BIN)/jsdmcheck schema design > docs/design.schema.json
	$(BIN)/jsdmcheck schema sites > docs/sites.schema.json
	$(BIN)/jsdmcheck schema checklists > docs/checklists.schema.json

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
