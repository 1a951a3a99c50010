"""What can be found wrong with a call at a glance, before a job's libraries take seconds to load."""

from collections.abc import Iterable
from pathlib import Path

from nodewake.connectors.files.blame import check_file
from nodewake.connectors.files.staging import nearest_folder
from nodewake.connectors.grids.names import check_grid


def check_paths(
    models: Iterable[Path | None] = (), grid: str | None = None, sensors: Path | None = None, out: Path | None = None
) -> None:
    """Raises the errors that the job itself would."""
    for folder in filter(None, models):
        from nodewake.connectors.model_folder import kind_of  # help should not wait for pydantic

        kind_of(folder)
    if grid:
        check_grid(grid)
    if sensors:
        check_file(sensors)
    if out:
        nearest_folder(out)
