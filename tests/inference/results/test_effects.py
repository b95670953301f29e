"""A result says which column holds its effect."""

import cytepool as cp


def test_each_result_declares_its_effect(study):
    cube, design = study.cube.sel(cell_type="B cells"), cp.Design(study.cube, "~ donor + condition")
    genes = cp.limma_voom(cube, design)
    assert (genes.effect_name, genes.effects()[0]) == (
        "log₂ fold change",
        genes.table()["effect"][0],
    )
    gsea, unsigned = (
        cp.gene_set_test(cube, study.gene_sets, design, name, permutations=9)
        for name in ("gsea", "globaltest")
    )
    assert gsea.effects().equals(gsea.table()["normalized_score"])
    assert unsigned.effects().isna().all()
