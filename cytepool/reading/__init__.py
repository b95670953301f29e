"""Readers of users' files: expression tables, rankings, sample sheets and gene sets."""

from cytepool.reading.expression import read_expression
from cytepool.reading.gene_sets import read_gene_sets
from cytepool.reading.rankings import read_ranking
from cytepool.reading.samples import read_samples

__all__ = ["read_expression", "read_gene_sets", "read_ranking", "read_samples"]
