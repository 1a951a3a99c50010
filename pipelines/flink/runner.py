"""Hands a pipeline to Flink, watches it, and stops it with a savepoint from which the next run goes on."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Event
from typing import Any

import apache_beam as beam
import grpc
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability.api import beam_fn_api_pb2_grpc
from apache_beam.runners.portability import flink_runner
from apache_beam.runners.runner import PipelineResult, PipelineRunner, PipelineState
from apache_beam.runners.worker.worker_pool_main import BeamFnExternalWorkerPoolServicer
from apache_beam.utils.thread_pool_executor import shared_unbounded_instance

from nodewake.pipelines.flink.rest import ASK_EVERY_S, ENDED, Flink, FlinkError, root_cause
from nodewake.pipelines.flink.settings import Settings
from nodewake.pipelines.flink.source import read_on_pulses
from nodewake.pipelines.transforms.sources import ReadSource

log = logging.getLogger(__name__)

WATCH_EVERY_S = 1.0


class AttendedFlinkRunner(PipelineRunner):
    def __init__(self, settings: Settings, stop: Event) -> None:
        self.settings, self.stop = settings, stop
        self.flink, self.folder = Flink(settings["flink_master"]), settings["state_backend_storage_path"]
        self.name = f"nodewake-{hashlib.sha256(self.folder.encode()).hexdigest()[:12]}"

    def apply(self, transform: Any, input: Any, options: PipelineOptions) -> Any:
        if isinstance(transform, ReadSource):
            return read_on_pulses(input, transform.source)
        return super().apply(transform, input, options)

    def run_pipeline(self, pipeline: beam.Pipeline, options: PipelineOptions) -> PipelineResult:
        # 1. A run that was killed has left its job behind, which must save nothing more.
        earlier = self.flink.jobs(self.name)
        for job in (job for job, state in earlier.items() if state not in ENDED):
            log.warning("Cancelling job %s, which an earlier run left on Flink.", job)
            self.flink.cancel(job)
        # 2. Go on from the newest state.
        settings = self.settings | {"job_name": self.name}
        if saved := settings.get("savepoint_path") or newest_state(self.folder):
            settings["savepoint_path"] = saved
        log.info("Going on from %s." if saved else "Starting afresh, since %s holds no state.", saved or self.folder)
        with ExitStack() as cleanup:
            if settings["environment_type"] == "LOOPBACK":
                settings |= {"environment_type": "EXTERNAL", "environment_config": cleanup.enter_context(_workers())}
            job = self._submit(pipeline, settings, set(earlier))
            # 3. However this ends, the job does too. Flink keeps the last checkpoint of one that is cancelled.
            cleanup.callback(self.flink.cancel, job)
            self._watch(job)
            log.info("Stopped. The savepoint is %s.", self.flink.stop(job, self.folder))
        return PipelineResult(PipelineState.DONE)

    def _submit(self, pipeline: beam.Pipeline, settings: Settings, earlier: set[str]) -> str:
        flags = [f"--{name}={value}" if value else f"--{name}" for name, value in settings.items()]
        try:
            result = flink_runner.FlinkRunner().run_pipeline(pipeline, PipelineOptions(flags))
            # The job server does not tell Flink's ID for the job.
            while not (new := self.flink.jobs(self.name).keys() - earlier):
                if PipelineState.is_terminal(result.state):
                    result.wait_until_finish()
                Event().wait(ASK_EVERY_S)
        except grpc.FutureTimeoutError:
            raise FlinkError(f"No Beam job server answers at {settings['job_endpoint']}.") from None
        except (grpc.RpcError, RuntimeError) as error:
            raise FlinkError(f"Flink did not take the job: {root_cause(str(error))}") from None
        return new.pop()

    def _watch(self, job: str) -> None:
        log.info("Flink at %s has the job as %s.", self.flink.master, job)
        told, is_saving = None, False
        while not self.stop.wait(WATCH_EVERY_S):
            state, failure = self.flink.state(job), self.flink.last_failure(job)
            if state in ENDED:
                raise FlinkError(f"The job has ended on Flink, as {state}. {failure[1] if failure else ''}".rstrip())
            if failure and failure != told:
                told = failure
                log.warning("Flink is going back to the last checkpoint, after %s", failure[1])
            if not is_saving and (is_saving := self.flink.has_checkpoint(job)):
                if not newest_state(self.folder):
                    raise FlinkError(f"Flink's checkpoints do not show in {self.folder}. Give a folder that all share.")
                log.info("The job is running, and saves checkpoints in %s.", self.folder)


def newest_state(folder: str) -> str | None:
    """Of the checkpoints and savepoints. Flink writes the `_metadata` of each last, and all at once."""
    local = folder.removeprefix("file://")
    matches = FileSystems.match([f"{local}/*/chk-*/_metadata", f"{local}/savepoint-*/_metadata"])
    found = [file for match in matches for file in match.metadata_list]
    return str(max(found, key=lambda it: it.last_updated_in_seconds).path).removesuffix("/_metadata") if found else None


@contextmanager
def _workers() -> Iterator[str]:
    """Threads of this process. Beam's own LOOPBACK pool would listen on every interface, and runs what it is sent."""
    server = grpc.server(shared_unbounded_instance())
    beam_fn_api_pb2_grpc.add_BeamFnExternalWorkerPoolServicer_to_server(BeamFnExternalWorkerPoolServicer(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(None)
