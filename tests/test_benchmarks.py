"""The benchmarks take too long to run here, but must not rot."""

import ast
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "benchmarks"
PROGRAM = """
import sys
absent = "apache_beam confluent_kafka duckdb msgspec numba pandas pyarrow pydantic safetensors threadpoolctl"
sys.modules.update(dict.fromkeys(absent.split()))
from speed import model, simulated
simulated.TRAINED_SENSOR_STEPS = 10_000
print(model.step(sensors=70, networks=5, device="cpu", round_s=0), model.epoch(sensors=70, days=1, device="cpu"))
"""


def test_all_that_they_import_from_the_product_exists():
    nodes = (node for file in FOLDER.rglob("*.py") for node in ast.walk(ast.parse(file.read_text())))
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.module.startswith("nodewake")]
    assert imports
    exec(compile(ast.Module(imports, []), "benchmarks", "exec"), {})


def test_the_models_benchmark_needs_only_its_libraries_and_finds_the_outputs_alike():
    result = subprocess.run([sys.executable, "-c", PROGRAM], cwd=FOLDER, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "predictions differ by" in result.stdout
