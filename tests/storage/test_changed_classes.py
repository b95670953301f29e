"""A user's scorer whose settings changed after it was saved."""

import sys
from dataclasses import dataclass

import pytest

import cytepool as cp


def as_field(name):
    namespace = {"__annotations__": {name: float}, name: 1.0, "__module__": __name__}
    return dataclass(kw_only=True, repr=False, eq=False)(type("Mine", (cp.PLAGE,), namespace))


def as_class_attribute(name):
    return type("Mine", (cp.PLAGE,), {name: 1.0, "__module__": __name__})


def as_argument(name):
    constructors = {"tau": lambda self, tau=1.0: None, "power": lambda self, power=1.0: None}
    return type("Mine", (cp.PLAGE,), {"__init__": constructors[name], "__module__": __name__})


@pytest.mark.parametrize("define", [as_field, as_class_attribute, as_argument])
def test_a_renamed_or_removed_setting_is_refused(define, study, tmp_path, monkeypatch):
    def redefine(cls):
        monkeypatch.setattr(sys.modules[__name__], "Mine", cls, raising=False)
        return cls

    scorer = redefine(define("tau"))()
    scorer.tau, scorer.note = 2.0, "no setting"
    scorer.fit(study.cube, study.gene_sets).save(tmp_path / "fitted.nc")
    redefine(define("tau"))
    assert cp.load(tmp_path / "fitted.nc").scorer.tau == 2
    for changed in (define("power"), type("Mine", (cp.PLAGE,), {"__module__": __name__})):
        redefine(changed)
        with pytest.raises(ValueError, match=r"Mine has .*'tau'.*code that saved it"):
            cp.load(tmp_path / "fitted.nc")
