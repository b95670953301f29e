"""The default safeguards, and the settings by which a user chooses others."""

from collections.abc import Sequence
from typing import Literal, TypeAlias, get_args

from cytepool._common.checks import check_choice, check_flag
from cytepool._common.errors import Argument, ArgumentError
from cytepool._common.labels import unique_labels
from cytepool.inference.safeguards.base import Safeguard
from cytepool.inference.safeguards.blocks import Blocks
from cytepool.inference.safeguards.capped_prior import PriorCap
from cytepool.inference.safeguards.count_model import CountModel
from cytepool.inference.safeguards.detected_genes import DetectedGenes
from cytepool.inference.safeguards.few_cells import FewCells
from cytepool.inference.safeguards.guards import Guards
from cytepool.inference.safeguards.other_defaults import (
    AdjustOverCellTypes,
    AnySampleOrder,
    ModeratedCorrelation,
    RotateFewSamples,
    SizeTrend,
)
from cytepool.inference.safeguards.replicates import FalseReplicates
from cytepool.inference.safeguards.saturation import Saturation
from cytepool.inference.safeguards.unequal_depth import UnequalDepth
from cytepool.inference.safeguards.unequal_variances import UnequalVariances

Depth: TypeAlias = Literal["auto", "ignore", "adjust"]


def default_safeguards(*, without: str | Sequence[str] = ()) -> list[Safeguard]:
    """The safeguards that every test holds unless it is given others, in the order of their acting.

    Each acts only in the tests, and on the data, that it concerns.

    Parameters
    ----------
    without
        The names of those to leave out, such as "saturation".

    Examples
    --------
    >>> [guard.name for guard in default_safeguards(without="unequal_depth")][:3]
    ['false_replicates', 'size_trend', 'capped_prior']
    """
    safeguards = [
        FalseReplicates(),
        UnequalDepth(),
        SizeTrend(),
        PriorCap(),
        Blocks(),
        UnequalVariances(),
        Saturation(),
        FewCells(),
        DetectedGenes(),
        CountModel(),
        ModeratedCorrelation(),
        RotateFewSamples(),
        AnySampleOrder(),
        AdjustOverCellTypes(),
    ]
    unwanted = [without] if isinstance(without, str) else list(without)
    for name in unwanted:
        check_choice("without", name, [guard.name for guard in safeguards])
    return [guard for guard in safeguards if guard.name not in unwanted]


def choose_guards(
    safeguards: Sequence[Safeguard] | None = None, as_in_r: bool = False, depth: Depth = "auto"
) -> Guards:
    """The safeguards that a test's three settings ask for."""
    check_flag("as_in_r", as_in_r)
    check_choice("depth", depth, get_args(Depth))
    if safeguards is not None:
        _check_list(safeguards, as_in_r)
    chosen = [] if as_in_r else default_safeguards() if safeguards is None else list(safeguards)
    in_force = chosen
    if depth != "auto":
        in_force = [
            guard for guard in chosen if not isinstance(guard, UnequalDepth | DetectedGenes)
        ]
    if depth == "adjust":
        in_force = [UnequalDepth(always=True), *in_force, DetectedGenes()]
    switched_off = [
        default.name
        for default in default_safeguards()
        if chosen and not any(isinstance(guard, type(default)) for guard in chosen + in_force)
    ]
    return Guards(tuple(in_force), not chosen, tuple(switched_off))


def depth_setting(guards: Guards, depth: Depth) -> Depth:
    """What `depth` comes to under these safeguards, for a result's `settings`."""
    is_guarded = any(isinstance(guard, UnequalDepth | DetectedGenes) for guard in guards.in_force)
    return depth if is_guarded else "ignore"


def _check_list(safeguards: Sequence[Safeguard], as_in_r: bool) -> None:
    is_list = isinstance(safeguards, list | tuple)
    if not is_list or not all(isinstance(guard, Safeguard) for guard in safeguards):
        raise TypeError(
            "safeguards must be a list of instances of Safeguard classes, such as "
            f"[*default_safeguards(), Mine()]; got {safeguards!r}."
        )
    unique_labels([guard.name for guard in safeguards], "safeguard", "Give each once.")
    if as_in_r and safeguards:
        raise ArgumentError(
            Argument("as_in_r", True),
            " means that no safeguard acts, so give it or ",
            Argument("safeguards"),
            ", not both.",
        )
