"""Simulated data with known answers, and the size and power of any test on them."""

from cytepool.simulation.comparison import compare_methods
from cytepool.simulation.experiments import (
    ConfoundedExperiment,
    Experiment,
    PairedExperiment,
    Replicate,
    competitive_power_experiment,
    competitive_size_experiment,
    power_experiment,
    size_experiment,
)
from cytepool.simulation.method_rates import MethodRates
from cytepool.simulation.paper import paper_methods, rate_tolerance
from cytepool.simulation.rates import rejection_rates
from cytepool.simulation.study import SimulatedStudy, simulate_study

__all__ = [
    "ConfoundedExperiment",
    "Experiment",
    "MethodRates",
    "PairedExperiment",
    "Replicate",
    "SimulatedStudy",
    "compare_methods",
    "competitive_power_experiment",
    "competitive_size_experiment",
    "paper_methods",
    "power_experiment",
    "rate_tolerance",
    "rejection_rates",
    "simulate_study",
    "size_experiment",
]
