import json
import resource
from contextlib import closing

import pytest

from nodewake.connectors.outputs.sinks import JsonLinesSink
from nodewake.models.alerts import FindingAlert
from nodewake.models.mishaps import Mishap


def test_a_line_that_the_disk_cuts_short_names_the_file_and_is_written_again_on_a_line_of_its_own(tmp_path):
    sink, limits = JsonLinesSink(tmp_path / "alerts.jsonl"), resource.getrlimit(resource.RLIMIT_FSIZE)

    def write():
        sink.open()
        with closing(sink):
            sink.write(FindingAlert("roads", "m", Mishap(0, "forecasts", "ValueError")))

    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        with pytest.raises(OSError, match=r"^Cannot write .*alerts.jsonl: File too large.$"):
            write()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    write()
    cut, whole = sink.path.read_text().splitlines()
    assert (len(cut), json.loads(whole)["kind"]) == (20, "job")
