"""The alerts that were firing when a checkpoint was saved."""

from collections.abc import Iterator, Sequence

from nodewake.connectors.checkpoints import Checkpoint, decode_state
from nodewake.models.alerts import Alert, FindingAlert
from nodewake.models.incidents.finder import IncidentState
from nodewake.models.mishaps import Breakdown, Losses
from nodewake.pipelines.networks import Network
from nodewake.pipelines.transforms.faults import FaultWatch
from nodewake.pipelines.transforms.guard import BREAKDOWN
from nodewake.pipelines.transforms.health import HealthWatch


def saved_alerts(checkpoint: Checkpoint, networks: Sequence[Network]) -> Iterator[Alert]:
    """The latest revision of each that these networks' models can still resolve."""
    for network in networks:
        name, models = network.name, network.models
        saved = {state: by_network[name] for state, by_network in checkpoint.states.items() if name in by_network}
        if "faults" in saved and models.grid:
            yield from decode_state(saved["faults"], FaultWatch).alerts.by_onset.values()
        if "health" in saved:
            watch = decode_state(saved["health"], HealthWatch)
            yield from (FindingAlert(name, watch.model, trouble) for trouble in watch.state.firing)
        if "incidents" in saved and models.forecast:
            episodes = decode_state(saved["incidents"], IncidentState).open
            yield from (FindingAlert(name, models.forecast.load().id, episode.told) for episode in episodes)
        if "losses" in saved:
            yield from (FindingAlert(name, models.id, told) for _, told in decode_state(saved["losses"], Losses).open)
        working = {"health": True, "faults": models.grid, "forecasts": models.forecast, "incidents": models.forecast}
        for part in filter(working.get, working):
            if content := saved.get(BREAKDOWN.format(part)):
                breakdown = decode_state(content, Breakdown)
                yield FindingAlert(name, breakdown.model, breakdown.told)
