PYTHON ?= python3
DATA ?= data
BIN := .venv/bin
SUBPACKAGES := configuration modeling pipelines dataset_scripts model_cards
# The test models are too small for a second thread to help, so each core runs its own test files.
PYTEST_ENVIRONMENT := OMP_NUM_THREADS=1
PYTEST_FLAGS ?= -q --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: test test-lowest lint types demo bench gpu-check starters

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --use-pep517 --constraint constraints.txt --editable ".[dev,bench]"
	touch $@

demo: .venv/installed
	$(BIN)/accelerate launch train_icd.py --train_file examples/notes.jsonl --code_system icd10 --group_column id \
		--output_dir outputs/demo-coder --overwrite_output_dir
	$(BIN)/accelerate launch train_ner.py --train_file examples/entities.jsonl --group_column id \
		--output_dir outputs/demo-tagger --overwrite_output_dir
	$(BIN)/python examples/demo.py outputs/demo-coder outputs/demo-tagger

bench: .venv/installed
	$(BIN)/python -m benchmarks.speed --data_dir $(DATA) --models_dir outputs

gpu-check: .venv/installed
	$(BIN)/python -m benchmarks.gpu_check

starters: .venv/installed
	$(BIN)/python -m medlabel.starters.build --data_dir $(DATA) --runs_dir outputs
	$(BIN)/python -m medlabel.building.starter_recipe

test: lint types
	$(PYTEST_ENVIRONMENT) $(BIN)/pytest $(PYTEST_FLAGS)

# The lowest version of each dependency that pyproject.toml allows, with the latest test tools.
test-lowest: .venv/installed
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile --quiet pyproject.toml --extra documents --extra serve --resolution lowest-direct \
		--only-binary :all: --no-deps --output-file build/lowest.txt
	$(PYTHON) -m venv --clear build/lowest
	build/lowest/bin/pip install --quiet --use-pep517 --constraint build/lowest.txt --editable ".[dev,bench]"
	$(PYTEST_ENVIRONMENT) build/lowest/bin/pytest $(PYTEST_FLAGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# mypy cannot follow setuptools' package-dir, so it reads the directories laid out as in the wheel.
types: .venv/installed
	rm -rf build/types && mkdir -p build/types
	cp -Rp src/medlabel build/types/ && cp -Rp $(SUBPACKAGES) build/types/medlabel/
	$(BIN)/mypy build/types/medlabel
