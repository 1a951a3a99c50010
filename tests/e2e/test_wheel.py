import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGES = ("models", "connectors", "pipelines")


def test_the_wheel_holds_every_module_under_one_name_and_replays(sample, grid_options, replayed, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "out", "__pycache__", "*.egg-info"))
    install = "install", "--quiet", "--no-deps", "--no-build-isolation", "--no-compile", "--target", site, source
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)

    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"bin", "nodewake"}
    modules = {path.relative_to(ROOT) for package in PACKAGES for path in (ROOT / package).rglob("*.py")}
    assert {path.relative_to(site / "nodewake") for path in (site / "nodewake").rglob("*.py")} == modules

    dashboard = [
        *(ROOT / "connectors" / "dashboard" / "static").rglob("*.*"),
        ROOT / "connectors/outputs/alert.schema.json",
    ]
    assert not [path for path in dashboard if not (site / "nodewake" / path.relative_to(ROOT)).exists()]

    replay = [site / "bin" / "nodewake", "replay", sample / "phasors.parquet", *grid_options, "--out", "out"]
    subprocess.run(replay, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, check=True)
    assert (tmp_path / "out" / "alerts.jsonl").read_text() == (replayed / "feeder" / "alerts.jsonl").read_text()
