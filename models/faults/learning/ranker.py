"""The trained network, as the locator uses it."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping

import numpy as np
import torch

from nodewake.models.arrays import Floats
from nodewake.models.faults.learning.graph import SpotGraph
from nodewake.models.faults.learning.network import SpotNetwork
from nodewake.models.faults.location.search import Answer

LEFT_OUT_LOG = -1e3


class LearnedRanker:
    def __init__(self, network: SpotNetwork) -> None:
        self._network, self._device = network.eval(), network.head.weight.device
        self.weights: dict[str, Floats] = {name: each.cpu().numpy() for name, each in network.state_dict().items()}
        self.id = hashlib.sha256(b"".join(weight.tobytes() for weight in self.weights.values())).hexdigest()[:8]

    @staticmethod
    def of(weights: Mapping[str, Floats], device: torch.device | str = "cpu") -> LearnedRanker:
        network = SpotNetwork()
        network.load_state_dict({name: torch.tensor(weight) for name, weight in weights.items()})
        return LearnedRanker(network.to(device))

    @property
    def has_learned(self) -> bool:
        return bool(self._network.head.weight.any())

    @torch.inference_mode()
    def logits(self, graph: SpotGraph) -> Floats:
        """[spot]"""
        inputs = graph.features, graph.edges.astype(np.int64), graph.log_probability
        return np.asarray(self._network(*(torch.as_tensor(each, device=self._device) for each in inputs)).cpu())

    def weigh(self, answer: Answer) -> Floats:
        graph = SpotGraph.of(answer)
        logits = self.logits(graph)
        log_weight: Floats = answer.log_evidence - answer.log_evidence.max() + logits.min() + LEFT_OUT_LOG
        log_weight[graph.site, graph.end] = logits
        return log_weight
