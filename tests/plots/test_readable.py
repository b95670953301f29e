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
        ("NANOG", "NANOG"),
        ("_", "_"),
    ],
)
def test_titles(name, title):
    assert set_titles([name, name]) == [title, title]


def test_different_sets_never_share_a_title():
    names = ["KEGG_APOPTOSIS", "HALLMARK_APOPTOSIS", "Apoptosis", "Apoptosis (KEGG)", "a_b", "a b"]
    assert set_titles(names) == ["KEGG_APOPTOSIS", "Apoptosis (Hallmark)", *names[2:]]
