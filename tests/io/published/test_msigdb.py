"""The real loading code, against a server on loopback with made-up files."""

import hashlib
import shlex
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

import pytest

import cytepool as cp
from cytepool.io.published.msigdb import COLLECTIONS

HALLMARK = "release/2026.2.Mm/mh.all.v2026.2.Mm.symbols.gmt"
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
    assert (origin.version, origin.licence) == ("2026.2.Mm", "CC BY 4.0")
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


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_server_is_asked_again_but_not_for_ever(mirror, status):
    def busy(reply):
        if len(mirror.asked) == 6:
            mirror.files[HALLMARK] = GMT
        reply.send_response(status)
        reply.send_header("Retry-After", "0")
        reply.end_headers()

    mirror.files[HALLMARK] = busy
    with pytest.raises(OSError, match=f"answered {status}.*try again later"):
        hallmark()
    assert len(mirror.asked) == 4
    assert (len(hallmark()), len(mirror.asked)) == (2, 7)


def test_a_mirror_may_redirect(mirror):
    def redirect(reply):
        reply.send_response(302)
        reply.send_header("Location", "/elsewhere")
        reply.end_headers()

    mirror.files.update({HALLMARK: redirect, "elsewhere": GMT})
    assert len(hallmark()) == 2


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_an_untrusted_certificate_names_the_way_to_trust_it(mirror, tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    words = shlex.split("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext")
    words += ["subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(words, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    mirror.server.get_request = lambda: (
        context.wrap_socket((accepted := mirror.server.socket.accept())[0], server_side=True),
        accepted[1],
    )
    mirror.files[HALLMARK] = GMT
    monkeypatch.setenv("CYTEPOOL_MIRROR", mirror.url.replace("http", "https"))
    with pytest.raises(OSError, match=r"not trusted.*REQUESTS_CA_BUNDLE"):
        hallmark()
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
    assert len(hallmark()) == 2


@pytest.mark.parametrize(
    ("version", "release", "start"),
    [
        ("2025.1.Hs", "2025.1.Hs", "c2.cp.kegg_legacy"),
        ("v2023.2", "2023.2.Hs", "c2.cp.kegg_legacy"),
        ("2023.1", "2023.1.Hs", "c2.cp.kegg"),
    ],
)
def test_releases_as_they_are_printed_and_named(mirror, version, release, start):
    mirror.files[f"release/{release}/{start}.v{release}.symbols.gmt"] = GMT
    assert cp.get_gene_sets("kegg_legacy", version=version).origins[0].version == release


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
        ("hallmark", {"version": "2025.1.Mm"}, "another species.*version='2025.1'"),
        ("kegg_medicus", {"version": "2023.1"}, "only from 2023.2 on"),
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
    mirror.files[f"annotations/{folder}/{table}_MSigDB.v2026.2.{code}.chip"] = CHIP
    gene_map = cp.get_gene_map(name, species=species, to_species=to_species)
    assert dict(gene_map) == {"1": ("A",), "3": ("B",)}
    assert cp.GeneSets({"set": [1]}).rename_genes(gene_map).origins[0].name == f"MSigDB {table}"


def test_another_table_is_not_kept_as_a_gene_map(mirror):
    name = "annotations/human/Human_Ensembl_Gene_ID_MSigDB.v2026.2.Hs.chip"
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
