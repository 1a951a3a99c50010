"""The sensors and channels on which models can be compared."""

from collections.abc import Sequence
from dataclasses import dataclass

from nodewake.models.arrays import Floats
from nodewake.models.stream.snapshots import Layout


@dataclass(frozen=True)
class Overlap:
    shared: Layout
    read: Layout  # the shared sensors with every model's channels, since a bad value in any of them rejects a reading
    aliases: dict[str, str]  # from each model's name for a channel to the one that is used here

    @staticmethod
    def of(layouts: Sequence[Layout], unnamed: str) -> "Overlap":
        """Channels match in any case, and a sole channel called `unnamed` matches the other models' sole channel."""
        spelling: dict[str, str] = {}
        aliases = {name: spelling.setdefault(name.lower(), name) for layout in layouts for name in layout.channels}
        if all(len(layout.channels) == 1 for layout in layouts):
            aliases[unnamed] = next((name for name in aliases.values() if name != unnamed), unnamed)
        own = [[aliases[name] for name in layout.channels] for layout in layouts]
        channels = tuple(name for name in own[0] if all(name in others for others in own))
        sensors = tuple(name for name in layouts[0].sensors if all(name in layout.sensor_index for layout in layouts))
        switches = tuple(name for name in layouts[0].switches if name in sensors)
        every_channel = tuple(dict.fromkeys(name for names in own for name in names))
        return Overlap(Layout(sensors, channels, switches), Layout(sensors, every_channel, switches), aliases)

    def pick(self, cells: Floats, layout: Layout) -> Floats:
        """The shared part of a model's [..., sensor, channel]."""
        if layout == self.shared:
            return cells
        own = [self.aliases[name] for name in layout.channels]
        sensors = [layout.sensor_index[name] for name in self.shared.sensors]
        return cells[..., sensors, :][..., [own.index(name) for name in self.shared.channels]]
