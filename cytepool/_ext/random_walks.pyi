from cytepool._common.arrays import Floats, Integers

N_SETS: int

def prefix_extremes(
    weights: Integers, draws: Integers, sizes: Integers
) -> tuple[Floats, Floats]: ...

class Population:
    def __init__(self, weights: Integers, size: int, seed: int) -> None: ...
    def members(self) -> Integers: ...
    def climb(
        self, targets: Floats, one_sided: bool, tries: Integers
    ) -> tuple[Integers, Integers, Integers]: ...
