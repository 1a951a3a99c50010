"""version-1/ was saved in the middle of a fault, with readings pending. It must open in every later release."""

from fractions import Fraction
from pathlib import Path

from nodewake.connectors.checkpoints import StateFolder, decode_state, encode_state
from nodewake.models.forecast.forecasts import ForecastState
from nodewake.models.stream.builder import BuilderState
from nodewake.pipelines.transforms.faults import FaultWatch

KINDS = {"snapshots": BuilderState, "forecasts": ForecastState, "faults": FaultWatch}


def test_a_checkpoint_of_format_1_opens_whole():
    checkpoint = StateFolder(Path(__file__).parent / "version-1").load()
    assert checkpoint.positions == {"speeds": {0: 1}, "phasors": {0: 1}}
    saved = {(name, key): content for name, by_key in checkpoint.states.items() for key, content in by_key.items()}
    states = {place: decode_state(content, KINDS[place[0]]) for place, content in saved.items()}
    assert {place: encode_state(state) for place, state in states.items()} == saved

    assert states["snapshots", "feeder"].tick_s == Fraction(1, 30)
    assert len(states["snapshots", "roads"].pending) > 0
    assert states["forecasts", "roads"].hidden.any()
    (alert,) = states["faults", "feeder"].alerts.by_onset.values()
    assert (alert.status, alert.fault.bus) == ("firing", "11")
