"""A simulated road network of any size, as the files that the commands take."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from nodewake.connectors.forecast.folder import save_watch
from nodewake.models.health.norms import HealthNorms
from nodewake.models.incidents.norms import IncidentNorms
from nodewake.models.watch import Watch
from speed.simulated import simulate


def write_case(folder: Path, sensors: int, ticks: int) -> tuple[Path, Path]:
    """A model's folder, and a file with a row for each reading of the ticks that follow its history."""
    case, model, readings = simulate(sensors, ticks), folder / f"roads-{sensors}", folder / f"roads-{sensors}.parquet"
    forecaster, live = case.forecaster(), case.live
    encoder = forecaster.encoder
    incidents = IncidentNorms.fit(case.history, encoder.calendar, encoder.scaling, case.graphs)
    model.mkdir(parents=True)
    save_watch(Watch(forecaster, HealthNorms.fit(case.history), incidents, ()), model)

    columns = {
        "time": pa.array(live.time_us.repeat(sensors), pa.timestamp("us", "UTC")),
        "sensor": pa.concat_arrays([pa.array(live.layout.sensors)] * ticks),
        "speed": live.value.ravel(),
    }
    pq.write_table(pa.table(columns), readings)
    return model, readings
