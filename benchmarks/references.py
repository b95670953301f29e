"""What reference= does to the false genes and the power of studies of 3 against 3.

    python benchmarks/references.py DATA [STUDIES]

DATA is the folder of public data. docs/guide/limma.md explains the table.
"""

import sys
from functools import partial
from pathlib import Path

import measuring  # It limits the libraries to one thread, so it comes first.

# isort: split
import pandas as pd
from null_studies import Sources

import cytepool as cp


def analyse(test: object, reference: object, data: object, _: object, design: cp.Design) -> object:
    return test(data, design, reference=reference)


def as_cube(counts: pd.DataFrame) -> cp.Cube:
    return cp.Cube.from_counts(counts, pd.DataFrame(index=counts.index), condition=None)


if __name__ == "__main__":
    subjects, n_studies = Sources(Path(sys.argv[1])).subjects, int([*sys.argv[2:], 200][0])
    lines, pickrell, cheung = (
        subjects("p53"),
        as_cube(subjects("pickrell")),
        as_cube(subjects("cheung")),
    )
    rows = {
        ("16 cell lines, limma", "The 17 others"): (cp.limma, lines[:16], lines[16:], 4),
        ("The same", "Leukemia"): (cp.limma, lines[:16], subjects("ALL"), 4),
        ("Pickrell's lines, voom", "Cheung's"): (cp.limma_voom, pickrell, cheung, 3),
    }
    measuring.print_header("Study", "Reference", "False discovery", "Power")
    for names, (test, cohort, reference, effect) in rows.items():
        genes = cohort.genes if isinstance(cohort, cp.Cube) else cohort.columns
        rates = cp.compare_methods(
            {"without": partial(analyse, test, None), "with": partial(analyse, test, reference)},
            cohort,
            {gene: [gene] for gene in genes},
            sizes=3,
            effect=effect,
            studies=n_studies,
            planted=24,
            min_size=1,
            threads=2,
        )
        pairs = (
            "{:.1f} → {:.1f}".format(*100 * rates[name]) for name in ("false_studies", "power")
        )
        measuring.print_row([*names, *pairs])
