"""Feeds the readers mutated files, guided by coverage. Needs atheris, from PyPI.

    python benchmarks/fuzz_readers.py expression -max_total_time=120 [FOLDER]

It stops at a hang, at 2 GB of memory, or at any error but a ValueError that names the file, and
saves the input. FOLDER keeps the inputs that reached new code, for the next run.
"""

import random
import re
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["cytepool"]):
    from cytepool import read_expression, read_gene_sets, read_ranking, read_samples

GCT = "#1.3\n2\t2\t1\t1\nid\tsymbol\ta\tb\narm\tna\tx\ty\n0\tG1\t1.5\t2\n1\tG2\t3\t4\n"
SERIES = (
    '!Sample_title\t"a"\t"b"\n!Sample_geo_accession\tGSM1\tGSM2\n'
    "!Sample_characteristics_ch1\tage: 4\tage: 5\n"
    "!series_matrix_table_begin\nID_REF\tGSM1\tGSM2\np\t1\t2.5\n!series_matrix_table_end\n"
)
SOFT = (
    "^DATASET = D\n^SUBSET = S\n!subset_description = x\n!subset_sample_id = GSM1\n"
    "!subset_type = arm\n#GSM1 = a\n!dataset_table_begin\nID_REF\tGSM1\np\t1\n!dataset_table_end\n"
)
# For each target: the file's name, the calls, and the files that the mutations start from.
TARGETS = {
    "expression": (
        "a.txt",
        [read_expression, partial(read_expression, gene_names="gene", decimal=",")],
        [
            *(GCT, SERIES, SOFT),
            'Title\n#gene;Length;a;b\ntime;;0;24\n"x";9;1,5;2\nTotal;9;1;2\n',
            ",gene,a,,gene,b\n1,x,1,,x,2\n2,y,3,,y,NA\n",
            "g1\tA\tc\t1\ng2\tB\tc\t2\n__no_feature\t\t\t9\n",
            "N_unmapped 1 1 1\ng1 3 1 2\n",
            "Protein IDs,Intensity,LFQ intensity a,Reverse,id,x\nP,1,1,,0\nQ,1,1,+,1\n",
        ],
    ),
    "samples": (
        "a.txt",
        [read_samples, partial(read_samples, sample="sample", text=["age"])],
        [
            *(GCT, SERIES, SOFT),
            '#animal;age;note\n#1;0,5;"a\nb"\nb;007\nTotal;1\n',
            ",sample,fastq_1,age\n1,a,x,1\n2,a,y,1\n3,b,z,2E4\n",
            "Source Name\tFactor Value[t]\tUnit\tProtocol REF\tProtocol REF\na\t1\th\tP\tQ\n",
        ],
    ),
    "ranking": (
        "a.txt",
        [
            read_ranking,
            partial(read_ranking, statistic="pvalue", cell_type="0", combine_genes="mean"),
            partial(read_ranking, gene_names="gene", combine_genes="extreme", decimal=","),
        ],
        [
            "# note\nA\t2.5\nB\t-1\nC\tNA\nA\tInf\n",
            ",baseMean,log2FoldChange,stat,pvalue\nA,9,-1,4,0.0455\nB,9,1,0.04,0.84\nC,0,NA,NA,NA\n",
            "gene;logFC;logCPM;F;PValue\nA;1,5;2;9;0,01\nB;-1;2;0;1\n",
            "pvalue avg_log2FC pct.1 pct.2 cluster gene\nA 0 2 1 1 0 A\nB 0.9 -1 1 1 0 B\n",
            ",group,names,scores,logfoldchanges,pvals_adj\n0,0,A,2,1,1\n1,1,A,-1,-1,1\n",
        ],
    ),
    "cls": (
        "a.cls",
        [partial(read_samples, names=["a", "b", "c"])],
        ["3 2 1\n# WT MUT\n0 1 1\n", "#numeric\n#age\n1 2.5 NA\n"],
    ),
    "gmt": ("a.gmt", [read_gene_sets], ['s\tabout\tA\tB,1.0\n"t"\t""\t"A"\t"C"\n']),
    "gmx": ("a.gmx", [read_gene_sets], ["s\tt\nna\tabout\nA\tB\nC\t\n"]),
    "grp": ("a.grp", [read_gene_sets], ["s\n> about\nA\n# note\nB\n"]),
    "json": ("a.json", [read_gene_sets], ['{"s": {"geneSymbols": ["A"]}, "t": ["\\u00e9", 7]}']),
    "table": ("a.csv", [read_gene_sets], ["source,target,weight\ns,A,1\ns,B,-0.5\nt,A,1\n"]),
}


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    """Mostly drops, repeats or swaps whole cells or lines, since few random bytes make a table."""
    rng = random.Random(seed)
    if not data or rng.random() < 0.25:
        return atheris.Mutate(data, max_size)
    pieces = re.split(rng.choice([rb"(?<=\n)", rb"([\t,;\n])"]), data)
    start = rng.randrange(len(pieces))
    new = rng.choice([[], [rng.choice(pieces)], [rng.choice([b"#", b'"', b"NA", b"1.234"])]])
    pieces[start : start + rng.randrange(3)] = new
    return b"".join(pieces)[:max_size]


def main() -> None:
    name, calls, seeds = TARGETS[sys.argv[1]]
    folder = Path(tempfile.mkdtemp())
    (corpus := folder / "seeds").mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_text(seed)

    def read(data: bytes) -> None:
        (folder / name).write_bytes(data)
        for call in calls:
            try:
                call(folder / name)
            except ValueError as error:
                if name not in str(error):
                    raise

    warnings.simplefilter("ignore")
    limits = ["-timeout=10", "-rss_limit_mb=2000", "-max_len=600", "-len_control=0"]
    atheris.Setup([sys.argv[0], *limits, *sys.argv[2:], str(corpus)], read, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
