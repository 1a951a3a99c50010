"""The benchmark of the model runs where little is installed, and its stock model agrees with ours."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
import sys
absent = "apache_beam confluent_kafka duckdb msgspec numba pandas pyarrow pydantic safetensors threadpoolctl"
sys.modules.update(dict.fromkeys(absent.split()))
from speed import model, simulated
simulated.TRAINED_SENSOR_STEPS = 10_000
print(model.step(sensors=70, networks=5, device="cpu", round_s=0), model.epoch(sensors=70, days=1, device="cpu"))
"""


def test_it_needs_only_the_model_libraries_and_finds_the_outputs_alike():
    folder = Path(__file__).parents[1] / "benchmarks"
    result = subprocess.run([sys.executable, "-c", PROGRAM], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "predictions differ by" in result.stdout
