SHELL := bash
ENV := source scripts/env.sh &&
READY := install/.ready

.PHONY: demo test setup

demo: $(READY)
	$(ENV) python -m fourd_perception.ros.demo

test: $(READY)
	$(ENV) ruff check . && ruff format --check . && mypy && lint-imports --no-cache --no-logo && python -m pytest

setup: $(READY)

$(READY): .venv/.ready package.xml $(wildcard fourd_msgs/*.* fourd_msgs/msg/* launch/*.py config/*)
	$(ENV) python -m colcon build --symlink-install --cmake-args -DBUILD_TESTING=OFF -DPython3_EXECUTABLE="$$(command -v python)"
	touch $@

.venv/.ready: setup.py requirements-dev.txt requirements-ros.txt scripts/install.sh scripts/torch_requirement.py
	bash scripts/install.sh
	touch $@
