"""`nodewake dashboard`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from nodewake.connectors.listener import Listener
from nodewake.models.errors import InputError
from nodewake.pipelines.commands.checks import checked_job
from nodewake.pipelines.commands.options import Http, start_log


def dashboard(
    what: Annotated[Path, Argument(metavar="JOB.toml|DIR", help="A job file, or the folder that a replay wrote.")],
    http: Http = None,
) -> None:
    """Serve the dashboard apart from a job, or for a replay's output."""
    if what.is_dir():
        if not (what / "replay.json").exists():
            raise InputError(
                f"{what} has no replay.json. Give a job file, or a folder that this release's `nodewake replay` wrote."
            )
        listener = Listener.beside(http)
        start_log()
        from nodewake.pipelines.jobs.show_replay import show_replay

        show_replay(what, listener)
    else:
        job = checked_job(what)
        listener = Listener.beside(http, job.http, job.token_file)
        start_log(timed=True)
        from nodewake.pipelines.jobs.show_job import show_job

        show_job(job, listener)
