import pytest


@pytest.fixture(scope="session")
def grid_options(sample):
    return "--grid", sample / "feeder.json", "--sensors", sample / "sensors.csv"


@pytest.fixture(scope="session")
def replayed(nodewake, sample, model, grid_options, tmp_path_factory):
    """The output of replaying both sample networks, each in a folder of its name."""
    out = tmp_path_factory.mktemp("replayed")
    nodewake("replay", sample / "live.parquet", "--model", model, "--out", out / "roads")
    nodewake("replay", sample / "phasors.parquet", *grid_options, "--out", out / "feeder")
    return out
