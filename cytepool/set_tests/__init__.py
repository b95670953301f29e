"""Tests of gene sets, each made of a gene statistic, a set statistic and a null distribution."""

from cytepool.inference.comparison.fits import Comparison, GeneFits
from cytepool.inference.results.claims import StatisticalModel
from cytepool.set_tests.base import GeneSetTest
from cytepool.set_tests.functions import available_tests, gene_set_test
from cytepool.set_tests.methods.camera import Camera
from cytepool.set_tests.methods.competitive import (
    FCS,
    PAGE,
    Q1,
    SAFE,
    IrizarryWilcoxon,
    OverRepresentation,
)
from cytepool.set_tests.methods.enhancement import EnhancementScore
from cytepool.set_tests.methods.fry import Fry
from cytepool.set_tests.methods.gsa import GSA, GSA2, MaxMean
from cytepool.set_tests.methods.gsea import GSEA, SameSignPermutation
from cytepool.set_tests.methods.multivariate import (
    ExplainedPercent,
    GlobalANCOVA,
    Globaltest,
    Hotelling,
    PooledF,
    TSquared,
)
from cytepool.set_tests.methods.self_contained import (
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
from cytepool.set_tests.parts.gene_statistics import (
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
from cytepool.set_tests.parts.nulls import (
    Hypergeometric,
    Kolmogorov,
    NullDistribution,
    StandardNormal,
)
from cytepool.set_tests.parts.resampling import GeneSampling, Rotation, SamplePermutation
from cytepool.set_tests.parts.set_statistics import (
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
from cytepool.set_tests.parts.trial import Trial
from cytepool.set_tests.results import GeneSetTestResult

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
    "Rotation",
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
