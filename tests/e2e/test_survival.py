"""The quick part of benchmarks/survival."""

import subprocess
import sys
from pathlib import Path


def test_a_job_that_is_harmed_while_readings_flow_gives_the_replays_output(broker, sample, model):
    """`broker` skips it without Java. The benchmark starts one of its own."""
    quick = "--only", "retention", "nan-model", "kill", "network-cut", "full-disk", "--kills", "1", "--outage-s", "12"
    command = [sys.executable, "-m", "survival", "--sample", sample, *quick]
    done = subprocess.run(command, cwd=Path(__file__).parents[2] / "benchmarks", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for outcome in ("were deleted unread", "ill: The forecaster has failed", "Error: Cannot", "equal the replay's"):
        assert outcome in done.stdout
