"""What can be found wrong with a call at a glance, before a job's libraries take seconds to load."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from nodewake.connectors.files.blame import check_file
from nodewake.connectors.files.staging import nearest_folder
from nodewake.connectors.grids.names import check_grid
from nodewake.connectors.kafka.address import KafkaAddress

if TYPE_CHECKING:
    from nodewake.connectors.job_file import JobFile


def checked_job(path: Path) -> JobFile:
    from nodewake.connectors.job_file import read_job

    job = read_job(path)
    for network in job.network:
        check_paths(network.model, network.grid, network.sensors)
        if network.coordinates:
            check_file(network.coordinates)
    return job


def checked_topic(text: str, security: Path | None) -> KafkaAddress:
    address = KafkaAddress.parse(text)
    if not security:
        return address
    from nodewake.connectors.kafka.tables import secured_by_file

    return secured_by_file(address, security)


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
