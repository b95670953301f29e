import pytest

from cytepool._common.readable import set_titles


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("HALLMARK_INTERFERON_ALPHA_RESPONSE", "Interferon alpha response"),
        ("HALLMARK_IL6_JAK_STAT3_SIGNALING", "IL6 JAK STAT3 signaling"),
        ("HALLMARK_MTORC1_SIGNALING", "mTORC1 signaling"),
        ("HALLMARK_P53_PATHWAY", "p53 pathway"),
        ("HALLMARK_UV_RESPONSE_DN", "UV response down"),
        ("GOBP_BILE_ACID_AND_DNA_REPAIR", "Bile acid and DNA repair"),
        ("5991289_Activation_of_PKB", "Activation of PKB"),
        ("GO_0006915", "GO 0006915"),
        ("Signaling by NTRK1_a", "Signaling by NTRK1_a"),
        ("SHI_SPARC_TARGETS_UP", "SHI SPARC TARGETS UP"),
        ("GSE1_WORST_VS_BEST_DN", "GSE1 WORST VS BEST DN"),
        ("BIOCARTA_TALL1_PATHWAY", "TALL1 PATHWAY"),
        ("REACTOME_DSCAM_INTERACTIONS", "DSCAM interactions"),
        ("Protein export Homo sapiens hsa03060", "Protein export"),
        ("Cell Cycle_Homo sapiens_R-HSA-1640170", "Cell Cycle"),
        ("Apoptosis WP254", "Apoptosis"),
        ("DNA repair (GO:0006281)", "DNA repair"),
        ("Ageing in Homo sapiens liver", "Ageing in Homo sapiens liver"),
        ("NANOG", "NANOG"),
        ("_", "_"),
    ],
)
def test_titles(name, title):
    assert set_titles([name, name]) == [title, title]


def test_different_sets_never_share_a_title():
    names = ["KEGG_APOPTOSIS", "HALLMARK_APOPTOSIS", "Apoptosis", "Apoptosis (KEGG)", "a_b", "a b"]
    assert set_titles(names) == ["KEGG_APOPTOSIS", "Apoptosis (Hallmark)", *names[2:]]


def test_an_accession_tells_two_sets_apart():
    names = ["Ribosome Homo sapiens hsa03010", "Ribosome Mus musculus mmu03010"]
    assert set_titles(names) == ["Ribosome (hsa03010)", "Ribosome (mmu03010)"]
