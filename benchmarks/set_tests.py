"""The speed of the gene-set tests that draw, as ratios on one thread.

    python benchmarks/set_tests.py

The input has 40 samples in two groups, 15,000 genes and 2,000 sets.
"""

from functools import partial

import measuring  # It limits the libraries to one thread, so it comes first.

# isort: split
import inputs

import cytepool as cp

N_SAMPLES, N_GENES, N_SETS = 40, 15_000, 2_000
# So few draws of these sets wait in memory. The default number waits in a file.
FEW, DEFAULT = 1_999, 9_999
BESIDE_Q2 = ["enhancement", "es_sc", "fcs_sc"]


def call_of(name: str, draws: int) -> partial[cp.Result]:
    values, sets = inputs.values(N_SAMPLES, N_GENES), inputs.gene_sets(N_SETS, N_GENES)
    design = cp.Design(inputs.samples(N_SAMPLES), "~ condition")
    return partial(cp.gene_set_test, values, sets, design, name, permutations=draws, threads=1)


def timed_gsea(draws: int) -> tuple[float, float]:
    done = measuring.measure(call_of("gsea", draws))
    return done.seconds, done.megabytes


if __name__ == "__main__":
    measuring.print_machine([])
    measuring.print_header("GSEA's draws", "Seconds", "Relative time a draw", "Further memory, MB")
    timings = {draws: measuring.apart(timed_gsea, draws) for draws in (FEW, DEFAULT)}
    for draws, (seconds, megabytes) in timings.items():
        relative = seconds / draws / (timings[FEW][0] / FEW)
        measuring.print_row([f"{draws:,}", f"{seconds:.3g}", f"{relative:.2f}", f"{megabytes:.0f}"])

    print()
    measuring.print_header("Test", f"Seconds for {FEW:,} draws", "Times `q2`")
    names = ["q2", *BESIDE_Q2]
    times = measuring.in_turns([call_of(name, FEW) for name in names], 3)
    for name, seconds in zip(names, times, strict=True):
        measuring.print_row([f"`{name}`", f"{seconds:.3g}", f"{seconds / times[0]:.2f}"])
