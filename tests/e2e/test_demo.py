import json
import re

from nodewake.connectors.kafka.address import KafkaAddress


def assert_it_told_the_story(output):
    assert "simulated" in output.splitlines()[0] + output.splitlines()[1]
    assert re.search(r"ALERT .* near bus (\S+), .*\(simulated: \w+ \w+ at bus \1,", output)
    assert "forecasts are" in output
    assert "The dashboard is at http://127.0.0.1:" in output
    assert "with 0 rejects" in output


def test_the_demo_ends_by_itself_without_a_terminal(nodewake):
    assert_it_told_the_story(nodewake("demo").stdout)


def test_the_demo_goes_through_a_broker(nodewake, broker):
    output = nodewake("demo", "--kafka", f"kafka://{broker.servers}", "--seconds", 10).stdout
    assert_it_told_the_story(output)
    prefix = re.search(r"topics (\S+)-\*", output)[1]
    records = broker.read(KafkaAddress(broker.servers, f"{prefix}-alerts"), 1)
    # The roads' warm-up may have incidents, which are not told.
    fault = next(alert for record in records if (alert := json.loads(record.value))["kind"] == "fault")
    assert fault["summary"] in output
