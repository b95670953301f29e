"""Colours and shapes that tell groups of samples apart."""

from cytepool.plots.style import GROUP_COLOURS

MARKERS = "os^Dv"


def group_looks(n_groups: int) -> list[tuple[str, str]]:
    """A colour and a marker for each group. The shape changes once the colours are used up."""
    places = (divmod(group, len(GROUP_COLOURS)) for group in range(n_groups))
    return [(GROUP_COLOURS[colour], MARKERS[shape]) for shape, colour in places]
