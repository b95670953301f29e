"""A column's title only proposes what it holds. Its values decide, or else the user does."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cytepool as cp
from cytepool import read_ranking

RNG = np.random.default_rng(0)
GENES = pd.Index([f"GN{number:03}" for number in range(500)])
Z, OTHER = (pd.Series(RNG.normal(0, 1.5, 500), GENES) for _ in range(2))
P, OTHER_P = (2 * stats.norm.sf(z.abs()) for z in (Z, OTHER))
ERROR, MEAN = RNG.uniform(0.2, 0.5, 500), np.exp(RNG.normal(4, 1.5, 500))
FOLD, SHARE = Z * ERROR, RNG.random(500)
HIGH, LOW = MEAN * 2 ** (FOLD / 2), MEAN * 2 ** (-FOLD / 2)


@pytest.fixture
def read(write):
    def read(columns, genes="gene", **options):
        table = pd.DataFrame({genes: GENES} | columns)
        return read_ranking(write(table.to_csv(index=False)), **options)

    return read


def assert_ranks_as(ranking, truth=Z):
    assert list(ranking.index) == list(truth.sort_values(ascending=False).index)
    assert (np.sign(ranking) == np.sign(truth[ranking.index])).all()


TABLES = {
    "tumour and normal": {"T": HIGH, "N": LOW, "log2FC": FOLD, "pvalue": P},
    "female and male": {"F": HIGH, "M": LOW, "log2FC": FOLD, "pvalue": P},
    "centred means": {"T": OTHER, "N": OTHER - FOLD, "log2FC": FOLD, "pvalue": P},
    "a group called P": {"P": HIGH, "Q": LOW, "logFC": FOLD, "PValue": P},
    "MAST": {"Pr(>Chisq)": P, "coef": FOLD, "ci.hi": FOLD + 2 * ERROR, "fdr": P**0.5},
    "sleuth": {"pval": P, "qval": P**0.5, "b": FOLD, "se_b": ERROR, "sigma_sq": OTHER},
    "scran": {"p.value": P, "summary.logFC": FOLD, "logFC.B": OTHER, "logFC.C": FOLD},
    "presto": {"logFC": FOLD, "statistic": 9000 + 800 * Z, "auc": 0.5 + Z / 20, "pval": P},
    "Cuffdiff": {"log2(fold_change)": FOLD, "test_stat": Z, "p_value": P.clip(0.01)},
    "ratios": {"FoldChange": 2**FOLD, "P-value": P},
    "Partek": {"Fold-Change": np.sign(FOLD) * 2 ** FOLD.abs(), "p-value": P},
    "Perseus": {"-Log10 p-value": -np.log10(P), "Difference": FOLD},
    "no known title": {"Anteil": SHARE, "Signifikanz": P, "Mittel": MEAN, "Wirkung": FOLD},
    "a volcano's column": {"logFC": FOLD, "pvalue": P, "neg_log_p": -np.log(P**0.5)},
    "another difference": {"pvalue": P, "FoldChange": 2**FOLD, "pct_diff": OTHER},
    "a difference alone": {"pvalue": P, "b": FOLD, "pct_diff": OTHER},
    "Bonferroni": {"logFC": FOLD, "p-value": P, "Bonferroni p-value": (P * 500).clip(max=1)},
    "adjusted alone": {"logFC": FOLD, "score": Z, "pval_adj": (P * 500).clip(max=1)},
    "one-sided": {"log2FoldChange": FOLD, "stat": Z, "pvalue": stats.norm.sf(Z)},
    "F on few df": {"logFC": FOLD, "F": Z**2, "PValue": stats.f.sf(Z**2, 1, 2)},
}


@pytest.mark.parametrize("name", TABLES)
def test_the_values_show_which_column_is_which(read, name):
    assert_ranks_as(read(TABLES[name]))


def test_a_statistic_against_the_fold_change_is_a_question(read):
    table = {"logFC": FOLD, "t": -Z, "P.Value": P}
    with pytest.raises(ValueError, match=r"disagree.*statistic='t'.*effect='logFC'"):
        read(table)
    assert_ranks_as(read(table, statistic="t"), -Z)
    assert_ranks_as(read(table, effect="logFC"))


def test_a_contrast_called_t_is_no_statistic(read):
    f = (Z**2 + (OTHER / 5) ** 2) / 2
    with pytest.raises(ValueError, match="'F' has no sign"):
        read({"T": FOLD, "N": OTHER / 20, "F": f, "P.Value": stats.f.sf(f, 2, 20)})


def test_tests_side_by_side_are_chosen_by_arguments(read):
    table = {"logFC_a": OTHER, "t_a": OTHER, "p_a": OTHER_P, "logFC_b": FOLD, "t_b": Z, "p_b": P}
    with pytest.raises(ValueError, match=r"different tests.*p_value="):
        read(table)
    with pytest.raises(ValueError, match=r"different tests.*effect="):
        read(table, statistic="p_b")
    assert read(table, p_value="p_b").name == "t_b"
    assert_ranks_as(read(table, statistic="p_b", effect="logFC_b"))


def test_tables_side_by_side_keep_their_own_genes(write):
    blocks = [
        z.sort_values(ascending=False).rename_axis("n").reset_index(name="s") for z in (OTHER, Z)
    ]
    path = write(
        pd.concat([blocks[0].add_prefix("B_"), blocks[1].add_prefix("T_")], axis=1).to_csv()
    )
    for options in ({"statistic": "T_s", "gene_names": None}, {"gene_names": "T_n"}):
        with pytest.raises(ValueError, match="gene_names="):
            read_ranking(path, **options)
    assert_ranks_as(read_ranking(path, gene_names="T_n", statistic="T_s"))


def test_a_probability_of_change_is_no_p_value(read):
    with pytest.raises(ValueError, match="subtract their median"):
        read({"log2FC": FOLD, "prob": stats.rankdata(-P) / 500}, statistic="prob")


def test_the_rising_half_of_a_table_is_one_of_hits(write):
    table = pd.DataFrame({"log2FoldChange": FOLD, "stat": Z, "pvalue": P})[Z > 0]
    with pytest.raises(ValueError, match="only selected genes"):
        read_ranking(write(table.to_csv()))
    assert read_ranking(write(table.to_csv()), allow_filtered=True).name == "stat"


def test_the_labels_of_joined_tables_are_no_genes(write):
    table = pd.DataFrame({"gene": GENES, "t": Z}).set_axis([f"NK.{n}" for n in range(500)])
    assert_ranks_as(read_ranking(write(table.to_csv())))


@pytest.mark.parametrize("title", ["Pr(>Chisq)", "chance"])
def test_p_values_are_never_ranked_as_written(read, title):
    assert_ranks_as(read({title: P, "coef": FOLD}, statistic=title))
    with pytest.raises(ValueError, match="holds p-values"):
        read({title: P})
    with pytest.raises(ValueError, match="holds p-values"):
        cp.preranked_gsea(pd.Series(P, GENES, name=title), {"set": GENES[:9]})


@pytest.mark.parametrize("title", ["rank", "Platz"])
def test_places_are_no_statistics(read, title):
    places = Z.rank(ascending=False).astype(int).rename(title)
    with pytest.raises(ValueError, match="holds places, such as 1, 2, 3"):
        read({title: places})
    with pytest.raises(ValueError, match="holds places"):
        read({title: Z.round(1).rank(ascending=False, method="min")})
    with pytest.raises(ValueError, match="middle place minus"):
        cp.preranked_camera(places, {"set": GENES[:9]})
    assert read({"centred": 250.5 - places}).index[0] == Z.idxmax()


@pytest.mark.parametrize("title", ["X", "Row.names", "ensgene", "primerid"])
@pytest.mark.parametrize("kept", [slice(None), slice(None, None, 3)])
def test_row_numbers_yield_to_the_genes_beside_them(write, title, kept):
    table = pd.DataFrame({title: GENES, "log2FoldChange": FOLD, "stat": Z, "pvalue": P})
    table = table.set_axis(range(1, 501))[kept].drop(7)
    assert_ranks_as(read_ranking(write(table.to_csv())), Z[table[title]])


def test_sparse_numbers_beside_names_are_a_question(write):
    table = pd.DataFrame({"which": GENES, "t": Z}).set_axis(range(7, 50_007, 100))
    with pytest.raises(ValueError, match="gene_names="):
        read_ranking(write(table.to_csv()))


@pytest.mark.parametrize("written", ["{}.0", "{:,}"])
def test_entrez_numbers_are_whole(write, written):
    rows = f"entrez\tt\n{written.format(7157)}\t2.5\n{written.format(4609)}\t-1\n"
    assert list(read_ranking(write(rows)).index) == ["7157", "4609"]


def test_cuffdiffs_untested_genes_are_set_aside(write):
    table = pd.DataFrame({"test_id": GENES, "gene": "-", "log2(fold_change)": FOLD, "test_stat": Z})
    table = table.astype(str).assign(p_value=P)
    table.iloc[0, 2:4] = "inf", "-nan"
    ranking = read_ranking(write(table.to_csv(index=False, sep="\t")))
    assert_ranks_as(ranking, Z[1:])
    assert ranking.attrs["ignored_rows"] == ["GN000"]
    assert cp.preranked_camera(ranking, {"set": GENES[:9]}).dropped["name"].tolist() == ["GN000"]


@pytest.mark.parametrize("title", ["cluster_id", "assay", "Zelltyp"])
def test_stacked_tests_show_in_their_repeated_genes(write, title):
    parts = [
        pd.DataFrame({"gene": GENES, title: kind, "site": site, "logFC": z / 3, "t": z})
        for kind, site, z in [("NK", 1, Z), ("NK", 2, -Z), ("B", 1, OTHER), ("B", 2, OTHER)]
    ]
    path = write(pd.concat(parts).to_csv(index=False))
    with pytest.raises(ValueError, match=f"each '{title}'. Choose one of 'NK', 'B' with cell_type"):
        read_ranking(path, combine_genes="mean")
    with pytest.raises(ValueError, match=r"each 'site'.*where=\{'site': '1'\}"):
        read_ranking(path, cell_type="NK")
    assert_ranks_as(read_ranking(path, cell_type="NK", where={"site": 1}))


def test_probes_of_one_gene_are_no_stacked_tests(write):
    genes, direction = GENES[RNG.integers(250, size=500)], np.where(Z > 0, "up", "down")
    path = write(pd.DataFrame({"gene": genes, "t": Z, "way": direction}).to_csv(index=False))
    assert len(read_ranking(path, combine_genes="mean")) == genes.nunique()


@pytest.mark.parametrize(
    ("damaged", "message"),
    [("1.2.3", "line 1: '1.2.3'"), ("#NAME?", "line 1: '#NAME"), ("n.d.", "line 1: .* header, or")],
)
def test_a_damaged_first_value_is_no_header(write, damaged, message):
    with pytest.raises(ValueError, match=message):
        read_ranking(write(f"MYC\t{damaged}\nACTB\t1\nTP53\t-2\n"))
