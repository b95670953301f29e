"""Real files, checked against pandas where it is told their layout."""

import gzip

import numpy as np
import pandas as pd
import pytest

from cytepool import Cube, read_expression, read_gene_sets, read_samples

pytestmark = pytest.mark.filterwarnings("ignore:.*are dates")


@pytest.mark.parametrize(
    ("name", "skipped", "n_annotations", "shape", "dtype"),
    [
        ("bulk/GSE60450_Lactation-GenewiseCounts.txt.gz", [], 1, (12, 27179), np.int64),
        ("bulk/pasilla_gene_counts.tsv", [], 0, (7, 14599), np.int64),
        ("formats/Leukemia_repeated_symbols.txt.gz", [], 1, (48, 11548), float),
        ("formats/featureCounts.txt", [0], 5, (6, 1378), np.int64),
        ("formats/htseq_counts.tsv.gz", [], 0, (1, 49768), np.int64),
        ("formats/modzs_n25x50.gct", [0, 1, 3], 5, (25, 50), float),
        ("gsea/Leukemia_collapsed_symbols.gct.gz", [0, 1], 1, (48, 10056), float),
        ("gsea/P53_collapsed_symbols.gct.gz", [0, 1], 1, (50, 10100), float),
        ("proteomics/costa_log2.tsv", [], 0, (20, 245), float),
    ],
)
def test_expression(shared, name, skipped, n_annotations, shape, dtype):
    path = shared / "data" / name
    frame = read_expression(path)
    text = pd.read_csv(path, sep="\t", skiprows=skipped, dtype=str, na_filter=False)[: shape[1]]
    values = text.iloc[:, 1 + n_annotations :].replace("NA", "nan")
    assert (frame.shape, frame.to_numpy().dtype) == (shape, dtype)
    assert list(frame.columns) == list(text.iloc[:, 0])
    assert list(frame.index) == (["htseq"] if "htseq" in name else list(values.columns))
    np.testing.assert_array_equal(frame.to_numpy().T, values.to_numpy(dtype=object).astype(float))


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("formats/Coller_et_al_phen.cls", {"control": 10, "Mac": 10}),
        ("formats/GSE76137.cls", {"Proliferating": 3, "Arrested": 3}),
        ("formats/sarcopenia_binary.cls", {"Normal": 20, "Sarcopenia": 20}),
        ("gsea/Leukemia.cls", {"ALL": 24, "AML": 24}),
        ("gsea/P53.cls", {"MUT": 33, "WT": 17}),
    ],
)
def test_classes(shared, name, sizes):
    classes = read_samples(shared / "data" / name, names=range(sum(sizes.values())))["condition"]
    assert list(classes.value_counts(sort=False).items()) == list(sizes.items())
    assert classes.iloc[0] == next(iter(sizes))


def test_numeric_classes(shared):
    path = shared / "data/formats/CCLE_mRNA_20Q2_no_haem_phen.cls"
    expected = list(map(float, path.read_text().split()[2:]))
    assert read_samples(path, names=range(899))["HER2"].tolist() == expected


@pytest.mark.parametrize(
    "name",
    [
        "bulk/SampleInfo_Corrected.txt",
        "bulk/pasilla_sample_annotation.csv",
        "proteomics/costa_samples.tsv",
    ],
)
def test_sheets(shared, name):
    path = shared / "data" / name
    expected = pd.read_csv(path, sep="," if name.endswith("csv") else "\t", index_col=0)
    assert read_samples(path).to_dict() == expected.to_dict()


@pytest.mark.parametrize(
    ("counts", "sheet", "rename"),
    [
        ("GSE60450_Lactation-GenewiseCounts.txt.gz", "SampleInfo_Corrected.txt", (".", "-")),
        ("pasilla_gene_counts.tsv", "pasilla_sample_annotation.csv", ("fb", "")),
    ],
)
def test_bulk_studies_make_a_cube_once_the_names_agree(shared, counts, sheet, rename):
    counts = read_expression(shared / "data/bulk" / counts)
    samples = read_samples(shared / "data/bulk" / sheet)
    with pytest.raises(ValueError, match="Near misses"):
        Cube.from_counts(counts, samples, condition=None)
    samples = samples.rename(index=lambda name: name.replace(*rename))
    assert list(Cube.from_counts(counts, samples, condition=None).samples.index) == list(
        counts.index
    )


def test_gmt_files(shared):
    paths = sorted((shared / "data").glob("*/*.gmt*"))
    assert len(paths) >= 7
    for path in paths:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
            rows = [[cell.strip() for cell in line.split("\t")] for line in lines]
        expected = {row[0]: len(set(row[2:]) - {""}) for row in rows}
        assert read_gene_sets(path).sizes.to_dict() == expected


def test_a_gmt_file_without_its_descriptions_is_refused(shared, write):
    sets = read_gene_sets(shared / "data/gene_sets/ReactomePathways.gmt")
    path = write("".join("\t".join([name, *genes]) + "\n" for name, genes in sets.items()), "a.gmt")
    with pytest.raises(ValueError, match="lose its first gene"):
        read_gene_sets(path)


@pytest.mark.parametrize(
    ("name", "sep"), [("collectri.csv", ","), ("progeny_human_top100.tsv.gz", "\t")]
)
def test_networks(shared, name, sep):
    path = shared / "data/gene_sets" / name
    expected = pd.read_csv(path, sep=sep, na_filter=False, converters={"weight": float})
    found = read_gene_sets(path).to_frame()
    assert set(found.itertuples(index=False)) == set(expected.itertuples(index=False))


def test_gmx_and_grp(shared):
    gmx, grp = (shared / "data/formats" / name for name in ("lm_probes.gmx", "lm_epsilon_n978.grp"))
    columns = pd.read_csv(gmx, sep="\t", skiprows=[1])
    assert read_gene_sets(gmx) == {name: list(genes.dropna()) for name, genes in columns.items()}
    assert read_gene_sets(grp) == {"lm_epsilon_n978": grp.read_text().split()}
