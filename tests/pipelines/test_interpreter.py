import subprocess
import sys

SCRIPT = """
import atexit, sys, threading
from nodewake.pipelines.interpreter import little_housekeeping

class Lasting:
    def __del__(self):
        print("taken apart")

lasting = Lasting()
with little_housekeeping():
    atexit.register(print, "handler")
    threading.Timer(0.05, print, ["thread"]).start()
    sys.exit(3)
"""


def test_an_exit_keeps_its_status_threads_handlers_and_buffered_output(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (3, "thread\nhandler\n", "")
