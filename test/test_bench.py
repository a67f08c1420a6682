"""That the benchmark runs. Its figures are not judged here."""

import json

from helpers import fourd


def test_a_quick_run_tabulates_each_part(tmp_path):
    parts = "step", "baseline", "replay", "node"
    assert (
        fourd("bench", "--quick", "--device", "cpu", "--models", "tabletop", "--only", *parts, "--out", tmp_path) == 0
    )
    results, page = json.loads((tmp_path / "bench.json").read_text()), (tmp_path / "bench.md").read_text()
    assert all(f"## {part}" in page for part in parts)
    assert {"median ms", "99th ms", "host MB", "ICP", "network"} <= set(results["step"][0])
    assert any("pptr" in row["baseline"] for row in results["baseline"])
