"""The real loading code, against a server on loopback with made-up files."""

import hashlib
import subprocess
import sys
from pathlib import Path

import pytest

import cytepool as cp
from cytepool.io.published.msigdb import COLLECTIONS

HALLMARK = "release/2025.1.Mm/mh.all.v2025.1.Mm.symbols.gmt"
GMT = "HALLMARK_A\thttps://example.org/a\tCcl5\tMx1\nHALLMARK_B\thttps://example.org/b\tMyc\n"
CHIP = "Probe Set ID\tGene Symbol\tGene Title\n1\tA\t\"5' end, of one\n2\t---\t\n3\tB\tsecond\n"


def kept(mirror):
    return [path.name for path in mirror.cache.rglob("*") if path.is_file()]


def hallmark():
    return cp.get_gene_sets("hallmark", species="mouse")


def test_a_collection_is_downloaded_once_and_then_works_offline(mirror, capfd):
    mirror.files[HALLMARK] = GMT
    sets = hallmark()
    assert sets == {"HALLMARK_A": ["Ccl5", "Mx1"], "HALLMARK_B": ["Myc"]}
    (origin,) = sets.origins
    assert (origin.version, origin.licence) == ("2025.1.Mm", "CC BY 4.0")
    assert "Liberzon et al. 2015" in origin.citation
    assert origin.url == f"https://data.broadinstitute.org/gsea-msigdb/msigdb/{HALLMARK}"
    assert origin.sha256 == hashlib.sha256(GMT.encode()).hexdigest()
    mirror.server.shutdown()
    mirror.server.server_close()
    assert (hallmark(), hallmark().origins, mirror.asked) == (sets, sets.origins, [HALLMARK])
    assert capfd.readouterr() == ("", "")
    with pytest.raises(OSError, match=r"no connection.*save it as .*m5\.go\.bp.*CYTEPOOL_MIRROR"):
        cp.get_gene_sets("GO_BP", species="mouse")
    assert kept(mirror) == [HALLMARK.rpartition("/")[2]]


FAILURES = {
    "404 Not Found": lambda reply: reply.send_error(404),
    "503": lambda reply: reply.send_error(503),
    "cut short": lambda reply: reply.send(GMT.partition("\n")[0].encode() + b"\n", len(GMT)),
    "how long": lambda reply: reply.send(GMT[:40].encode(), None),
    "an error page": "\n<html>\t<body>\tPlease\tlog in</body></html>\n",
    "something else": "Service unavailable\n",
    "sent something": "",
}


@pytest.mark.parametrize("problem", FAILURES)
def test_a_failed_download_leaves_nothing_and_can_be_repeated(mirror, problem):
    mirror.files[HALLMARK] = FAILURES[problem]
    with pytest.raises(OSError, match=f"Cannot download .*{problem}"):
        hallmark()
    assert kept(mirror) == []
    mirror.files[HALLMARK] = GMT
    assert len(hallmark()) == 2


def test_arguments_come_before_the_environment(mirror, tmp_path):
    mirror.files["copy/release/2024.1.Hs/c2.cp.reactome.v2024.1.Hs.symbols.gmt"] = GMT
    where = {"mirror": f"{mirror.url}/copy/", "cache": tmp_path / "own"}
    assert cp.get_gene_sets("reactome", version="2024.1", **where).origins[0].version == "2024.1.Hs"
    assert (len(list(where["cache"].rglob("*.gmt"))), kept(mirror)) == (1, [])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("halmark", {}, "Did you mean 'hallmark'"),
        ("hallmark", {"species": "rat"}, "'human', 'mouse'"),
        ("hallmark", {"version": "../7.5"}, "not a release"),
        ("oncogenic", {"species": "mouse"}, "only for humans.*to_species='human'"),
    ],
)
def test_what_does_not_exist_is_not_asked_for(mirror, name, options, message):
    with pytest.raises(ValueError, match=message):
        cp.get_gene_sets(name, **options)
    assert mirror.asked == []


@pytest.mark.parametrize(
    ("name", "species", "to_species", "table"),
    [
        ("ensembl", "human", None, "Human_Ensembl_Gene_ID"),
        ("entrez", "human", None, "Human_NCBI_Gene_ID"),
        ("symbol", "mouse", None, "Mouse_Gene_Symbol_Remapping"),
        ("ensembl", "mouse", "human", "Mouse_Ensembl_Gene_ID_Human_Orthologs"),
        ("symbol", "human", "mouse", "Human_Gene_Symbol_with_Remapping_Mouse_Orthologs"),
        ("AFFY_HG_U133", "human", None, "Human_AFFY_HG_U133"),
    ],
)
def test_gene_maps(mirror, name, species, to_species, table):
    folder = to_species or species
    code = {"human": "Hs", "mouse": "Mm"}[folder]
    mirror.files[f"annotations/{folder}/{table}_MSigDB.v2025.1.{code}.chip"] = CHIP
    gene_map = cp.get_gene_map(name, species=species, to_species=to_species)
    assert dict(gene_map) == {"1": ("A",), "3": ("B",)}
    assert cp.GeneSets({"set": [1]}).rename_genes(gene_map).origins[0].name == f"MSigDB {table}"


def test_another_table_is_not_kept_as_a_gene_map(mirror):
    name = "annotations/human/Human_Ensembl_Gene_ID_MSigDB.v2025.1.Hs.chip"
    mirror.files[name] = "status,reason\n503,down\n"
    with pytest.raises(OSError, match="something else"):
        cp.get_gene_map()
    assert kept(mirror) == []


def test_importing_the_package_loads_nothing_for_downloads():
    code = "import sys; from cytepool import get_gene_sets; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "cytepool.io.published.msigdb" in loaded
    assert not {"pooch", "requests"} & set(loaded)


def test_the_manual_lists_every_collection():
    page = (Path(__file__).parents[3] / "docs/guide/published-sets.md").read_text(encoding="utf-8")
    assert [name for name in COLLECTIONS if f"`{name}`" not in page] == []
