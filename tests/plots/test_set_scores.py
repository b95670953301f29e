import numpy as np

import cytepool as cp


def test_dots_bars_and_lines_hold_the_scores(scores, drawn):
    plot = drawn(cp.plot_set_scores(scores, "Cell cycle", cell_type="T cells", pair_by="donor"))
    table = scores.to_frame("T cells").join(scores.samples)
    x, y = plot.points("scores").T
    assert plot.columns == ["ctrl\nn\xa0=\xa08", "stim\nn\xa0=\xa08"]
    np.testing.assert_array_equal(y, table["Cell cycle"])
    np.testing.assert_array_equal(x.round(), table["condition"] == "stim")
    by_donor = table.pivot(index="donor", columns="condition", values="Cell cycle")
    np.testing.assert_array_equal([line.get_ydata() for line in plot.all("pair")], by_donor)
    bars = [bar[0, 1] for bar in plot.all("means")[0].get_segments()]
    np.testing.assert_allclose(bars, by_donor.mean())


def test_a_sample_without_its_partner_has_no_line(study, drawn):
    cube = study.cube.sel(sample=study.cube.samples.index[1:])
    scores = cp.gsva(cube, study.gene_sets, cell_type="T cells")
    plot = drawn(cp.plot_set_scores(scores, "Cell cycle", pair_by="donor"))
    assert (len(plot.points("scores")), len(plot.all("pair"))) == (15, 7)


def test_pairs_that_span_no_groups_are_reported(scores, drawn):
    options = {"cell_type": "T cells", "group_by": "sex", "pair_by": "donor"}
    plot = drawn(cp.plot_set_scores(scores, "Cell cycle", **options))
    assert not plot.all("pair")
    assert "No donor is in two groups" in plot.caption


def test_a_measurement_is_a_continuous_axis(large, drawn):
    _, table, scores = large
    expected = scores.to_frame().iloc[:, 0]
    plot = drawn(cp.plot_set_scores(scores, expected.name, group_by=table["age"][::-1]))
    np.testing.assert_array_equal(plot.points("scores").T, [table["age"], expected])
