"""Beam's job server, which turns a pipeline into a Flink job, and the workers that such a job calls back."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import apache_beam as beam
import grpc  # type: ignore[import-untyped]
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.portability.api import beam_fn_api_pb2_grpc, beam_job_api_pb2, beam_job_api_pb2_grpc
from apache_beam.runners.portability.flink_runner import FlinkRunner
from apache_beam.runners.runner import PipelineResult
from apache_beam.runners.worker.worker_pool_main import BeamFnExternalWorkerPoolServicer
from apache_beam.utils.thread_pool_executor import shared_unbounded_instance

from nodewake.models.errors import InputError, suggestion
from nodewake.pipelines.flink.names import name_after_state
from nodewake.pipelines.flink.rest import TIMEOUT_S, UnreachableError
from nodewake.pipelines.flink.settings import Settings


def check_names(settings: Settings) -> None:
    """Beam would pass over a mistyped option, such as the savepoint to go on from."""
    endpoint, request = settings["job_endpoint"], beam_job_api_pb2.DescribePipelineOptionsRequest()
    try:
        with grpc.insecure_channel(endpoint) as channel:
            described = beam_job_api_pb2_grpc.JobServiceStub(channel).DescribePipelineOptions(request, TIMEOUT_S)
    except grpc.RpcError:
        raise UnreachableError(f"No Beam job server answers at {endpoint}.") from None
    known = {option.name for option in described.options} | set(PipelineOptions([]).get_all_options())
    for name in settings:
        if name not in known:
            raise InputError(f"--{name} is not one of Beam's options.{suggestion(name, known)}")


def submit(pipeline: beam.Pipeline, settings: Settings) -> PipelineResult:
    flags = [f"--{name}={value}" if value else f"--{name}" for name, value in settings.items()]
    return _Submitter().run_pipeline(pipeline, PipelineOptions(flags))  # type: ignore[no-untyped-call]


class _Submitter(FlinkRunner):
    def run_portable_pipeline(self, pipeline: Any, options: PipelineOptions) -> PipelineResult:
        name_after_state(pipeline)
        return super().run_portable_pipeline(pipeline, options)


@contextmanager
def workers_here() -> Iterator[str]:
    """Threads of this process. Beam's own LOOPBACK pool would listen on every interface, and runs what it is sent."""
    server = grpc.server(shared_unbounded_instance())
    beam_fn_api_pb2_grpc.add_BeamFnExternalWorkerPoolServicer_to_server(BeamFnExternalWorkerPoolServicer(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(None)
