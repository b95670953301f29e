from cytepool._common.arrays import Floats, Integers

def sum_gains(
    indices: Integers,
    indptr: Integers,
    groups: Integers | None,
    gains: Floats,
    starts: Integers,
    sets: Integers,
    weights: Floats,
    n_sets: int,
) -> Floats: ...
def shares_at_or_below(
    values: Floats, starts: Integers, reference: Floats, reference_starts: Integers
) -> Floats: ...
def extremes(
    indices: Integers,
    indptr: Integers,
    groups: Integers,
    above: Integers,
    sizes: Integers,
    weights: Floats,
    starts: Integers,
    sets: Integers,
    totals: Floats,
    outsiders: Floats,
) -> tuple[Floats, Floats]: ...
