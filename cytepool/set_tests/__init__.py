"""Tests of gene sets, each made of a gene statistic, a set statistic and a null distribution."""

from cytepool.linear_models.claims import StatisticalModel
from cytepool.set_tests.base import GeneSetTest
from cytepool.set_tests.competitive import FCS, PAGE, Q1, SAFE, IrizarryWilcoxon, OverRepresentation
from cytepool.set_tests.enhancement import EnhancementScore
from cytepool.set_tests.fits import Comparison, GeneFits
from cytepool.set_tests.functions import available_tests, gene_set_test
from cytepool.set_tests.gene_statistics import (
    AbsoluteEffect,
    AbsoluteT,
    Effect,
    GeneStatistic,
    MinusLogP,
    ModeratedT,
    NormalScore,
    PValue,
    SamD,
    SignalToNoise,
    Significant,
    TStatistic,
)
from cytepool.set_tests.gsa import GSA, GSA2, MaxMean
from cytepool.set_tests.gsea import GSEA, SameSignPermutation
from cytepool.set_tests.multivariate import (
    ExplainedPercent,
    GlobalANCOVA,
    Globaltest,
    Hotelling,
    PooledF,
    TSquared,
)
from cytepool.set_tests.nulls import Hypergeometric, Kolmogorov, NullDistribution, StandardNormal
from cytepool.set_tests.resampling import GeneSampling, SamplePermutation
from cytepool.set_tests.results import GeneSetTestResult
from cytepool.set_tests.rotation import Camera, Fry
from cytepool.set_tests.self_contained import (
    ESSC,
    FCSSC,
    Q2,
    SAMGS,
    Category,
    FisherMethod,
    IrizarryChiSquare,
    MeanTSquared,
    NormalityOfT,
)
from cytepool.set_tests.set_statistics import (
    HighestPoint,
    KolmogorovDistance,
    Mean,
    MeanSquare,
    MultivariateStatistic,
    RankSum,
    RunningSum,
    ScaledMean,
    SetStatistic,
    Spread,
    StandardizedMean,
    Sum,
    SumOfSquares,
)
from cytepool.set_tests.trial import Trial

__all__ = [
    "ESSC",
    "FCS",
    "FCSSC",
    "GSA",
    "GSA2",
    "GSEA",
    "PAGE",
    "Q1",
    "Q2",
    "SAFE",
    "SAMGS",
    "AbsoluteEffect",
    "AbsoluteT",
    "Camera",
    "Category",
    "Comparison",
    "Effect",
    "EnhancementScore",
    "ExplainedPercent",
    "FisherMethod",
    "Fry",
    "GeneFits",
    "GeneSampling",
    "GeneSetTest",
    "GeneSetTestResult",
    "GeneStatistic",
    "GlobalANCOVA",
    "Globaltest",
    "HighestPoint",
    "Hotelling",
    "Hypergeometric",
    "IrizarryChiSquare",
    "IrizarryWilcoxon",
    "Kolmogorov",
    "KolmogorovDistance",
    "MaxMean",
    "Mean",
    "MeanSquare",
    "MeanTSquared",
    "MinusLogP",
    "ModeratedT",
    "MultivariateStatistic",
    "NormalScore",
    "NormalityOfT",
    "NullDistribution",
    "OverRepresentation",
    "PValue",
    "PooledF",
    "RankSum",
    "RunningSum",
    "SamD",
    "SameSignPermutation",
    "SamplePermutation",
    "ScaledMean",
    "SetStatistic",
    "SignalToNoise",
    "Significant",
    "Spread",
    "StandardNormal",
    "StandardizedMean",
    "StatisticalModel",
    "Sum",
    "SumOfSquares",
    "TSquared",
    "TStatistic",
    "Trial",
    "available_tests",
    "gene_set_test",
]
