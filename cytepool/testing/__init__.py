"""Tries a class of your own against the contract that the rest of the package relies on."""

from cytepool.testing.gene_set_tests import check_gene_set_test
from cytepool.testing.priors import check_prior
from cytepool.testing.promises import BrokenPromise
from cytepool.testing.safeguards import check_safeguard
from cytepool.testing.scorers import check_scorer

__all__ = ["BrokenPromise", "check_gene_set_test", "check_prior", "check_safeguard", "check_scorer"]
