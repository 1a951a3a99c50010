import json
import re
from dataclasses import replace
from fractions import Fraction
from importlib.resources import files
from pathlib import Path
from runpy import run_path

import numpy as np
import pytest
from jsonschema import Draft202012Validator

from nodewake.connectors.grids.demo import write_demo_grid
from nodewake.connectors.grids.load import load_with_sensors
from nodewake.connectors.outputs.formats import json_messages
from nodewake.models.alerts import FAULT_FIRES_FOR_US, FindingAlert, OpenAlerts
from nodewake.models.faults.finder import FaultFinder
from nodewake.models.faults.physics.circuit import Circuit
from nodewake.models.faults.physics.probes import BETWEEN_PHASES, CURRENTS, TO_GROUND
from nodewake.models.faults.physics.sites import SHAPES, Sites
from nodewake.models.forecast.roads import simulate_roads
from nodewake.models.mishaps import LOSS_FIRES_FOR_US, Losses, Mishap
from nodewake.models.stream.readings import Missed
from nodewake.models.stream.snapshots import Snapshots

ROOT = Path(__file__).parents[3]
SCHEMA = json.loads(files("nodewake.connectors.outputs").joinpath("alert.schema.json").read_bytes())
VALIDATOR = Draft202012Validator(SCHEMA)
BY_OPERATOR = {"status": "resolved", "resolved_by": "operator", "revision": 1_000_000}
DAY, NOON = 288, 144


def fault_alerts(folder):
    """Of each type, one that fades, one that fits nothing, and one without evidence."""
    write_demo_grid(folder / "grid.json", folder / "sensors.csv")
    finder = FaultFinder(*load_with_sensors(str(folder / "grid.json"), folder / "sensors.csv"))
    grid, probes = finder.grid, finder.probes
    circuit, sites = Circuit(grid), Sites.of(grid, np.ones(len(grid.buses), bool))
    healthy = probes.phasors_pu(circuit, circuit.voltage)
    shorts = [sites.short(10, shape, 0, 0.5) for shape in range(len(SHAPES))]
    faulted = [probes.faulted_pu(circuit, circuit.faulted(short)) for short in shorts]
    fading = [healthy + 0.85**frame * (faulted[0] - healthy) for frame in range(40)]
    for during in [*([one] * 4 for one in faulted), fading, [0.7 * healthy] * 4 + [healthy] * 5]:
        value = probes.values(np.array([healthy] * 10 + during))
        value[5, 0] = np.nan
        tick = np.arange(len(value))
        snapshots = Snapshots(probes.layout, Fraction(1, 30), tick, tick == 0, value, np.isfinite(value), 0 * value)
        faults = finder.advance(None, snapshots)[1]
        yield from OpenAlerts().update("feeder", finder.id, faults, 2 * FAULT_FIRES_FOR_US)
    yield from OpenAlerts().update("feeder", finder.id, [replace(faults[0], evidence=None)], 0)


def incidents():
    """One jam from noon for each ending."""
    kit = run_path(ROOT / "tests/models/incidents/conftest.py")
    history, day = np.split(kit["speeds"](days=4), [3 * DAY])
    road, other = kit["Watched"](history), kit["Watched"](history[:, :10])
    jam = day.copy()
    jam[NOON:, 5] *= 0.4
    for gone in np.s_[:0], np.s_[NOON + 6 :, 5], np.s_[NOON + 6 : NOON + 86]:
        readings = jam.copy()
        readings[gone] = np.nan
        yield from road.messages(readings)
    yield from road.messages(np.vstack([jam[: NOON + 10], day[NOON + 10 :]]))
    state, _ = road.advance(None, road.snapshots(jam)[: NOON + 5])
    yield from other.advance(state, other.snapshots(jam[:, :10])[NOON + 5 :])[1]


def troubles():
    history, live = np.split(simulate_roads(18).speed_mph, [14 * DAY])
    live[:, 7] -= 15
    live[100:200, 3], live[300:400], live[500:, 12] = np.nan, np.nan, 3.0
    found = run_path(ROOT / "tests/models/health/conftest.py")["Examination"](live, history)
    return found.messages + found.state.abandon(found.state.time_us + 300 * 10**6)


def mishaps():
    for part in "forecasts", "faults", "incidents", "health":
        yield from (failed := Mishap(0, part, "ValueError"), failed.resolved(10**6))
    losses = Losses()
    for hour, cause in enumerate(["deleted", "truncated", "remade"]):
        yield from losses.update([Missed(cause, 0, 5, 9)], None, hour * LOSS_FIRES_FOR_US)


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    """Real messages, by kind."""
    alerts = [*fault_alerts(tmp_path_factory.mktemp("grid"))]
    alerts += [FindingAlert("roads", "abc", finding) for finding in [*incidents(), *troubles(), *mishaps()]]
    messages = [json.loads(body) for alert in alerts for _, body in json_messages(alert)]
    return {kind: [it for it in messages if it["kind"] == kind] for kind in {it["kind"] for it in messages}}


def fields_of(kind):
    return SCHEMA["properties"] | SCHEMA["$defs"][kind]["properties"]


def names_in(value):
    """The path of every field, at any depth."""
    if isinstance(value, list):
        return {path for item in value for path in names_in(item)}
    members = value.items() if isinstance(value, dict) else ()
    return {(name, *path) for name, member in members for path in {(), *names_in(member)}}


def described_in(properties):
    for name, field in properties.items():
        assert field["description"]
        yield (name,)
        yield from ((name, *path) for path in described_in(field.get("items", field).get("properties", {})))


def test_it_is_a_schema():
    Draft202012Validator.check_schema(SCHEMA)


@pytest.mark.parametrize("kind", ["fault", "incident", "sensor", "job"])
def test_real_messages_are_valid_also_when_an_operator_resolves_them_or_fields_are_added(sent, kind):
    for message in sent[kind]:
        for change in {}, BY_OPERATOR, {"new": 1}:
            VALIDATOR.validate(message | change)


@pytest.mark.parametrize("kind", ["fault", "incident", "sensor", "job"])
def test_the_fields_and_choices_that_are_described_are_those_that_are_sent(sent, kind):
    assert names_in([*sent[kind], BY_OPERATOR]) == set(described_in(fields_of(kind)))
    for name, field in fields_of(kind).items():
        if "enum" in field and name != "kind":
            assert {message[name] for message in sent[kind]} == set(field["enum"])


def test_every_phasor_is_allowed():
    allowed = fields_of("fault")["evidence"]["properties"]["phasor"]["items"]["enum"]
    assert allowed == [*TO_GROUND, *BETWEEN_PHASES, *CURRENTS]


def test_the_faults_are_of_every_sort(sent):
    for name, value in ("bus", None), ("withdrawn", True), ("evidence", None):
        assert any(message[name] is value for message in sent["fault"])


def test_a_duration_runs_to_the_snapshot_that_ends_the_alert(sent):
    ticks = {it["ending"]: it["duration_s"] / 300 for it in sent["incident"] if it["ending"]}
    assert ticks == {"lasting": 48, "silent": 5 + 24, "restart": 86, "recovered": 10 + 1, "model": 5}
    ticks = {it["sensor"]: it["duration_s"] / 300 for it in sent["sensor"] if it["outcome"] in ("recovered", "reset")}
    assert ticks == {"3": 100, "*": 100, "12": 4 * DAY - 500}


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("fault", {"kind": "sensor"}),
        ("fault", {"kind": "outage"}),
        ("fault", {"revision": 0}),
        ("fault", {"time": "2026-03-01T00:00:00Z"}),
        ("fault", {"bus": 67}),
        ("fault", {"phases": "BA"}),
        ("fault", {"withdrawn": True}),
        ("fault", {"candidates": [{"bus": "67", "probability": 94}]}),
        ("fault", {"evidence": {"sensor": []}}),
        ("fault", BY_OPERATOR | {"status": "firing"}),
        ("fault", BY_OPERATOR | {"revision": 3}),
        ("incident", {"ending": "recovered"}),
        ("incident", {"status": "resolved"}),
        ("incident", {"duration_s": None}),
        ("job", {"part": "kafka"}),
        ("job", {"status": "resolved"}),
        ("sensor", {"condition": "broken"}),
        ("sensor", {"duration_s": 300}),
        ("sensor", {"status": "resolved", "outcome": "recovered"}),
    ],
)
def test_a_wrong_message_is_not_valid(sent, kind, change):
    assert not VALIDATOR.is_valid(sent[kind][0] | change)


@pytest.mark.parametrize("kind", ["fault", "incident", "sensor", "job"])
def test_only_what_earlier_releases_lacked_may_be_left_out(sent, kind):
    message = sent[kind][0]
    optional = [name for name in message if VALIDATOR.is_valid({key: message[key] for key in message.keys() - {name}})]
    assert optional == {"fault": ["evidence"], "incident": [], "sensor": ["duration_s"], "job": []}[kind]


def test_the_examples_in_the_docs_are_valid_and_whole(sent):
    text = "".join((ROOT / "docs" / page).read_text() for page in ("outputs.md", "incidents.md"))
    examples = [it for it in map(json.loads, re.findall("```json(.*?)```", text, re.DOTALL)) if "kind" in it]
    assert {example["kind"] for example in examples} == sent.keys()
    for example in examples:
        VALIDATOR.validate(example)
        assert names_in(example) == names_in(sent[example["kind"]])
