"""That the benchmark runs. Its figures are not judged here."""

import json

import pytest
import torch
from helpers import fourd

from fourd_perception.benchmark import gpu, run
from fourd_perception.benchmark.measures import Options

PARTS = "step", "baseline", "replay", "node", "soak"


@pytest.fixture(scope="module")
def quick_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("bench")
    assert fourd("bench", "--quick", "--device", "cpu", "--models", "tabletop", "--only", *PARTS, "--out", out) == 0
    return json.loads((out / "bench.json").read_text()), (out / "bench.md").read_text()


def test_a_quick_run_tabulates_each_part(quick_run):
    results, page = quick_run
    assert all(f"## {part}" in page for part in PARTS)
    assert {"median ms", "99th ms", "host MB", "ICP", "network"} <= set(results["step"][0])
    assert "KISS-ICP" in results["baseline"][0]["baseline"]


def test_the_node_comes_through_each_fault_of_the_soak(quick_run):
    pytest.importorskip("rclpy", reason="needs ROS 2: run `make test`")
    last = quick_run[0]["soak"][-1]
    assert (last["frames"], last["faults"], last["result"]) == (130, 13, "passed")
    assert last["segments"] > 0
    assert not run.PARTS["soak"].by_default


def test_the_gpu_part_says_when_there_is_no_gpu(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert fourd("bench", "--only", "gpu") == 0
    assert "sees no GPU" in capsys.readouterr().out


def test_the_cpu_passes_the_gpus_checks():
    tables = run.gpu_tables(Options(["tabletop", "lidar"], "cpu", None, quick=True))
    assert [row["result"] for rows in tables.values() for row in rows] == ["passed"] * 14
    assert {"labels off, %", "fused ms", "unfused ms", "CPU ms", "host MB"} <= set(tables["steps"][0])
    assert all(row["frames a second"] > 0 for row in tables["training"])


def test_a_check_that_fails_is_tabulated_and_fails_the_command(monkeypatch, tmp_path, capsys):
    def out_of_memory(*arguments):
        raise torch.cuda.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(gpu, "_steps", out_of_memory)
    monkeypatch.setattr(run, "gpu_tables", lambda options: {"steps": list(gpu.steps_rows(options))})
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "a stand-in")
    assert fourd("bench", "--only", "gpu", "--models", "people", "lidar", "--out", tmp_path) == 1
    assert "| lidar | FAILED: CUDA out of memory |" in (tmp_path / "bench.md").read_text()
    assert "2 of the GPU's checks failed" in capsys.readouterr().err
