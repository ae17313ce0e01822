# Everything here installs what it needs: uv goes into .tools, the project into .venv.
PYTHON ?= python3
# Unless you name a Python, uv finds one that is new enough.
CHOSEN := $(if $(filter file,$(origin PYTHON)),,--python $(PYTHON))
UV := .tools/bin/uv
BIN := .venv/bin
PYTEST := $(BIN)/pytest --dist loadfile --no-loadscope-reorder

# Keep bytecode, or each command that a test starts would compile the project anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test-quick test test-system test-ci test-slow servers neighbours old-rust lint install

demo: install
	$(BIN)/bugquarry demo

test-quick: install
	$(PYTEST) -n 2 -m "not docker and not system and not slow"

test: install
	$(PYTEST) -n 2 -m "not system and not slow"

# Many of these wait for a time limit or a server, so three workers keep two cores busy.
test-system: install
	$(PYTEST) -n 3 -m "system and not slow"

# The tests of `test` and `test-system` in one run, where the quick ones fill the others' waits.
test-ci: install
	$(PYTEST) -n 3 -m "not slow" --durations 25

test-slow: install
	UV_SYSTEM_CERTS=1 $(UV) sync --quiet --group slow --extra tune $(CHOSEN)
	$(BIN)/pytest -m slow

# The real S3 and model servers that slow tests need. Ollama crashes if it finds
# llama.cpp's libraries, so it has a folder of its own.
servers:
	micromamba create -y -q -p .tools/servers -c conda-forge seaweedfs "llama.cpp=*=cpu*"
	micromamba create -y -q -p .tools/ollama -c conda-forge "ollama=*=cpu*"

# The real harnesses that a release must work with, each in an environment of its own.
neighbours: | $(UV)
	micromamba create -y -q -p .tools/neighbours -c conda-forge python=3.12 docker-compose
	for tool in "swebench~=5.0" "mini-swe-agent~=2.4" "harbor~=0.26.0"; do \
		UV_SYSTEM_CERTS=1 UV_TOOL_DIR=.tools/neighbours/tools UV_TOOL_BIN_DIR=.tools/neighbours/bin \
		$(UV) tool install --quiet --python .tools/neighbours/bin/python "$$tool" || exit 1; \
	done

# The oldest toolchain that `trace` supports.
old-rust:
	micromamba create -y -q -p .tools/old/rust -c conda-forge rust=1.31

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.installed

.venv/.installed: pyproject.toml | $(UV)
	UV_SYSTEM_CERTS=1 $(UV) sync --quiet --compile-bytecode $(CHOSEN)
	touch $@

$(UV):
	sh deploy/get-uv.sh $(PYTHON) .tools
