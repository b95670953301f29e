import numpy as np
import pandas as pd
import pytest

import cytepool as cp


def test_cell_counts(study, drawn):
    plot = drawn(cp.plot_cell_counts(study.cube, min_cells=25))
    obs = study.cells.obs
    expected = pd.crosstab(obs["cell_type"], obs["sample"])[plot.columns]
    np.testing.assert_array_equal(plot.cells(), expected)
    assert plot.rows == [f"{name} ({n}/16)" for name, n in (expected >= 25).sum(axis=1).items()]
    image = plot.ax.images[0]
    colours = image.to_rgba(image.get_array())
    np.testing.assert_array_equal(colours[..., 0] > colours[..., 2], expected < 25)


def test_a_bulk_cube_has_no_cells():
    counts = pd.DataFrame([[5, 6], [7, 8]], ["a", "b"], ["g", "h"])
    cube = cp.Cube.from_counts(counts, pd.DataFrame(index=counts.index), condition=None)
    with pytest.raises(ValueError, match="bulk"):
        cp.plot_cell_counts(cube)


@pytest.mark.parametrize("trend", [False, "n_genes"])
def test_variances_of_scores_lie_against_their_sets_sizes(scores, design, drawn, trend):
    result = cp.limma(scores, design, trend=trend)
    plot = drawn(cp.plot_prior(result, cell_type="B cells"))
    table = result.variances.merge(result.table()).query("cell_type == 'B cells'")
    for points, column in [
        (plot.points("points"), "residual_variance"),
        (plot.all("curve")[0].get_xydata(), "prior_variance"),
    ]:
        assert sorted(points.tolist()) == sorted(table[["n_genes", column]].to_numpy().tolist())


def test_outliers_are_marked_and_genes_without_residuals_counted(large, drawn):
    values, table = large[0].copy(), large[1]
    values.iloc[:, 20] *= 30
    values.iloc[:, 21] = 1.0 * (table["arm"] == table["arm"].iloc[0])
    result = cp.limma(values, cp.Design(table, "~ arm"), robust=True)
    plot = drawn(cp.plot_prior(result))
    assert plot.points("outliers")[:, 1].max() == result.variances["residual_variance"].max()
    assert "Not shown: 1 gene" in plot.caption


def test_vooms_trend(voom, drawn):
    plot = drawn(cp.plot_voom_trend(voom, cell_type="T cells"))
    genes = voom.variances.query("cell_type == 'T cells'").sort_values("log_count")
    np.testing.assert_array_equal(plot.points("points"), genes[["log_count", "root_sd"]])
    np.testing.assert_array_equal(plot.all("curve")[0].get_ydata(), genes["root_sd_trend"])


def test_scores_have_no_voom_trend(result):
    with pytest.raises(ValueError, match="no voom trend"):
        cp.plot_voom_trend(result, cell_type="T cells")
