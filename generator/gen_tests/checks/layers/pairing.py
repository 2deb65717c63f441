"""Which of the twin's layers each layer of the parallel model stands for. Their parameters tell."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple


class Outline(NamedTuple):
    classes: Mapping[str, str]
    """Of the layers that ran, by name, with each after the one that holds it."""
    parameters: Mapping[str, str]
    """For each name of a parameter, the twin's first name for it."""

    def contents(self) -> dict[str, frozenset[str]]:
        found = defaultdict(set)
        for name, source in self.parameters.items():
            while name:
                name = name.rpartition(".")[0]
                found[name].add(source)
        return {layer: frozenset(found[layer]) for layer in self.classes}


def pair_layers(ours: Outline, twins: Outline) -> dict[str, str]:
    """A layer of which a stage has only a part stays unpaired, as does the stage itself."""
    our_contents, twins_contents = ours.contents(), twins.contents()
    pairs = {name: name for name, held in our_contents.items() if held and twins_contents.get(name) == held}
    for name, held in our_contents.items():
        if name and held and name not in pairs:
            free = (other for other, theirs in twins_contents.items() if theirs == held and other not in pairs.values())
            if other := next(filter(None, free), None):
                pairs[name] = other
    has_other_names = any(name != other for name, other in pairs.items())
    for name, held in our_contents.items():
        parent, _, attribute = name.rpartition(".")
        other = f"{pairs.get(parent, parent)}.{attribute}".lstrip(".")
        # In a list of layers that has been renumbered, the same number may be another layer.
        if name and not held and twins_contents.get(other) == held:  # noqa: SIM102
            if not has_other_names or ours.classes[name] == twins.classes[other]:
                pairs[name] = other
    return pairs
