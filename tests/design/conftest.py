import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def samples():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "dose": pd.Categorical(
                ["none"] * 7 + ["low"] * 5 + ["high"] * 6, ["none", "low", "high"]
            ),
            "sex": list("fffmmfmffmmmfmmmmf"),
            "age": random.uniform(20, 70, 18),
            "donor": np.arange(18) // 2 + 1,
        },
        index=[f"s{number}" for number in range(18)],
    )


@pytest.fixture
def data(samples):
    return pd.DataFrame(np.random.default_rng(1).normal(size=(18, 40)), index=samples.index)
