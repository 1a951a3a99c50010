"""Beam's options for a job on Flink, and what is refused there. Nothing slow is imported."""

from collections.abc import Sequence
from pathlib import Path

from nodewake.connectors.job_file import JobFile
from nodewake.connectors.kafka.address import KafkaAddress
from nodewake.connectors.listener import is_loopback, parse_http
from nodewake.models.errors import InputError

Settings = dict[str, str]  # Beam's options, by name. A switch has no value.

DEFAULTS = {
    "flink_master": "127.0.0.1:8081",
    "job_endpoint": "127.0.0.1:8099",  # Without one, Beam would download a job server.
    "environment_type": "LOOPBACK",
    "parallelism": "1",
    "max_parallelism": "128",  # which a savepoint fixes for good
    "checkpointing_interval": "10000",
    "state_backend": "hashmap",
    "max_bundle_time_mills": "50",
}
# Without these a job could lose its state, or keep pickled elements in a checkpoint.
FIXED = dict.fromkeys(
    [
        "streaming",
        "externalized_checkpoints_enabled",
        "retain_externalized_checkpoints_on_cancellation",
        "finish_bundle_before_checkpointing",
    ],
    "",
)
_SPELLINGS = {"max_bundle_time_millis": "max_bundle_time_mills"}  # Beam knows only the second.


def flink_settings(job: JobFile, arguments: Sequence[str]) -> Settings:
    _check_outputs(job)
    settings = DEFAULTS | _parse(arguments) | FIXED
    for name in ("parallelism", "max_parallelism", "checkpointing_interval", "max_bundle_time_mills"):
        if not (settings[name].isdecimal() and int(settings[name])):
            raise InputError(f"--{name} must be a whole number above zero.")
    if settings.get("savepoint_path") == "":
        raise InputError("--savepoint_path needs a value.")
    parse_http(settings["job_endpoint"])
    if not is_loopback(parse_http(settings["flink_master"])[0]):
        if settings["environment_type"] == "LOOPBACK":
            raise InputError("Flink on another machine cannot reach workers in this process. Give --environment_type.")
        if "state_backend_storage_path" not in settings:
            raise InputError("Flink on another machine needs --state_backend_storage_path, a folder that all share.")
    folder = settings.get("state_backend_storage_path") or str(job.state / "flink")
    folder = folder.rstrip("/") if "://" in folder else f"file://{Path(folder).resolve()}"
    return settings | {"state_backend_storage_path": folder}


def _parse(arguments: Sequence[str]) -> Settings:
    settings: Settings = {}
    name = None  # of an option that may yet be given its value
    for argument in arguments:
        if argument.startswith("--"):
            name, equals, value = argument[2:].partition("=")
            name = _SPELLINGS.get(name, name)
            if name in settings:
                raise InputError(f"--{name} is given twice.")
            settings[name], name = value, None if equals else name
        elif name:
            settings[name], name = argument, None
        else:
            raise InputError(f"{argument} is not an option of the form --NAME=VALUE.")
    return settings


def _check_outputs(job: JobFile) -> None:
    output = job.output
    for destination in (*output.alerts, *output.forecasts, *output.rejects):
        if isinstance(destination, Path):
            raise InputError(f"Flink's workers cannot share the file {destination}. Give a topic in its place.")
    for name, destinations in (("alerts", output.alerts), ("rejects", output.rejects)):
        if not any(isinstance(it, KafkaAddress) for it in destinations):
            raise InputError(f"On Flink, the job's [output] needs a topic for {name}, or they would be lost.")
