"""Hands a pipeline to Flink, watches it, and stops it with a savepoint from which the next run goes on."""

import hashlib
import logging
import time
from contextlib import ExitStack
from threading import Event
from typing import Any
from uuid import uuid4

import apache_beam as beam
import grpc  # type: ignore[import-untyped]
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.runner import PipelineResult, PipelineRunner, PipelineState

from nodewake.connectors import monitoring
from nodewake.pipelines.flink.job_server import check_names, submit, workers_here
from nodewake.pipelines.flink.rest import ASK_EVERY_S, ENDED, Flink, FlinkError, UnreachableError, root_cause
from nodewake.pipelines.flink.settings import Settings
from nodewake.pipelines.flink.source import read_on_pulses
from nodewake.pipelines.transforms.sources import ReadSource

log = logging.getLogger(__name__)

FLINK = "Flink"  # its name among the things that the job's readiness depends on
WATCH_EVERY_S = 1.0


class AttendedFlinkRunner(PipelineRunner):
    def __init__(self, settings: Settings, stop: Event) -> None:
        check_names(settings)
        self.settings, self.stop = settings, stop
        self.flink, self.folder = Flink(settings["flink_master"]), settings["state_backend_storage_path"]
        self.family = f"nodewake-{hashlib.sha256(self.folder.encode()).hexdigest()[:12]}"  # of jobs with this folder
        self.name = f"{self.family}-{uuid4().hex[:8]}"
        self._failure: tuple[int, str] | None = None
        self._is_saving, self._saved_s = False, time.time()

    def apply(self, transform: Any, input: Any, options: PipelineOptions) -> Any:
        if isinstance(transform, ReadSource):
            return read_on_pulses(input, transform.source)
        return super().apply(transform, input, options)

    def run_pipeline(self, pipeline: beam.Pipeline, options: PipelineOptions) -> PipelineResult:
        # 1. A run that was killed has left its job behind, which must save nothing more.
        self._cancel_others()
        # 2. Go on from the newest state.
        settings = self.settings | {"job_name": self.name}
        if saved := settings.get("savepoint_path") or newest_state(self.folder):
            settings["savepoint_path"] = saved
        log.info("Going on from %s." if saved else "Starting afresh, since %s holds no state.", saved or self.folder)
        with ExitStack() as cleanup:
            if settings["environment_type"] == "LOOPBACK":
                pool = cleanup.enter_context(workers_here())
                settings |= {"environment_type": "EXTERNAL", "environment_config": pool}
            job = self._submit(pipeline, settings)
            # 3. However this ends, the job does too. Flink keeps the last checkpoint of one that is cancelled.
            cleanup.callback(self.flink.cancel, job)
            self._cancel_others()  # One may have been on its way.
            self._watch(job)
            log.info("Stopped. The savepoint is %s.", self.flink.stop(job, self.folder))
        return PipelineResult(PipelineState.DONE)

    def _cancel_others(self) -> None:
        for job in self.flink.jobs():
            if job.name.startswith(self.family) and job.name != self.name and job.state not in ENDED:
                log.warning("Cancelling job %s, which an earlier run left on Flink.", job.id)
                self.flink.cancel(job.id)

    def _submit(self, pipeline: beam.Pipeline, settings: Settings) -> str:
        """Flink's ID for the job, which the job server does not tell."""
        try:
            result = submit(pipeline, settings)
            while not (found := [job.id for job in self.flink.jobs() if job.name == self.name]):
                if PipelineState.is_terminal(result.state):
                    result.wait_until_finish()  # raises the cause
                    raise RuntimeError(f"it is not at {self.flink.master}.")
                time.sleep(ASK_EVERY_S)
        except (grpc.RpcError, RuntimeError) as error:
            raise FlinkError(f"Flink did not take the job: {root_cause(str(error))}") from None
        log.info("Flink at %s has the job as %s.", self.flink.master, found[0])
        return found[0]

    def _watch(self, job: str) -> None:
        monitoring.CHECKPOINT_AGE.set_function(lambda: time.time() - self._saved_s)
        while not self.stop.wait(WATCH_EVERY_S):
            try:
                self._look_at(job)
            except UnreachableError:
                monitoring.health.report_source(FLINK, "the job manager does not answer")

    def _look_at(self, job: str) -> None:
        state, failure = self.flink.state(job), self.flink.last_failure(job)
        if state in ENDED:
            raise FlinkError(f"The job has ended on Flink, as {state}. {failure[1] if failure else ''}".rstrip())
        if failure and failure != self._failure:
            self._failure = failure
            log.warning("Flink is going back to the last checkpoint, after %s", failure[1])
        if state == "INITIALIZING" or not (saved_s := self.flink.checkpoint_time_s(job)):
            return
        if not self._is_saving and not newest_state(self.folder):
            raise FlinkError(f"Flink's checkpoints do not show in {self.folder}. Give a folder that all share.")
        self._is_saving, self._saved_s = True, saved_s
        monitoring.CHECKPOINT_TIME.set(saved_s)
        # A job that fails again and again is RUNNING most of the time.
        problem = "no checkpoint since the job failed" if failure and failure[0] > 1000 * saved_s else None
        monitoring.health.report_source(FLINK, problem, f"running, with checkpoints in {self.folder}")


def newest_state(folder: str) -> str | None:
    """Of the checkpoints and savepoints. Flink writes the `_metadata` of each last."""
    root = folder.removeprefix("file://")
    matches = FileSystems.match([f"{root}/*/chk-*/_metadata", f"{root}/savepoint-*/_metadata"])
    found = [file for match in matches for file in match.metadata_list]
    return str(max(found, key=lambda it: it.last_updated_in_seconds).path).removesuffix("/_metadata") if found else None
