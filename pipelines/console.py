"""What the commands say. Results go to standard output; progress and the log go to standard error."""

import logging

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

# Markup is off, so that a sensor's or a file's name stays text.
results = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
remarks = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        remarks.print(self.format(record), style="yellow" if record.levelno >= logging.WARNING else "dim")


def show_log(timed: bool = False) -> None:
    """Shows Nodewake's own log. What a library's failure means to the user is said there too."""
    handler = _Handler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s" if timed else "%(message)s"))
    logging.captureWarnings(True)
    logging.getLogger().addHandler(logging.NullHandler())
    logging.getLogger("nodewake").addHandler(handler)
    logging.getLogger("nodewake").setLevel(logging.INFO)


def progress_bar() -> Progress:
    description = TextColumn("{task.description}", markup=False)
    return Progress(BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), description, console=remarks)
