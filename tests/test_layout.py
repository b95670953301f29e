"""The code runs in one direction: no import upwards or in a circle, and no use of private names."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import cytepool as cp

PACKAGE = Path(cp.__file__).parent
# Each imports only from those before it. A name without a dot is its folder's own files.
LAYERS = [
    *(
        "_common",
        "_ext",
        "storage",
        "data",
        "reading",
        "published",
        "scoring",
        "scoring.methods",
        "scoring.functions",
        "cells",
        "design",
    ),
    *("results", "linear_models", "depth", "differential", "set_tests.comparison"),
    *("set_tests.parts", "set_tests", "set_tests.methods", "set_tests.functions"),
    *(
        "set_tests.__init__",
        "lists",
        "across",
        "quality",
        "interpretation",
        "simulation",
        "plots",
        "report",
        "testing",
        "public",
        "cli",
    ),
    *("__main__", "__init__"),
]
TREES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in PACKAGE.rglob("*.py")
}


def imports(module):
    """The package's files that one of them imports anywhere, even under TYPE_CHECKING."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            names = [(f"{node.module}.{alias.name}", node.module) for alias in node.names]
        else:
            names = [(alias.name,) for alias in node.names] if isinstance(node, ast.Import) else []
        for choices in names:
            paths = [f"{name}{end}" for name in choices for end in ("", ".__init__")]
            ours = (
                path.removeprefix("cytepool.") for path in paths if path.startswith("cytepool.")
            )
            yield from [path for path in ours if path in TREES][:1]


def layer(module):
    return LAYERS.index(max((own for own in LAYERS if f"{module}.".startswith(f"{own}.")), key=len))


def test_imports_go_one_way():
    pairs = [(module, other) for module in TREES for other in imports(module)]
    assert len(pairs) > 500
    assert [(module, other) for module, other in pairs if layer(other) > layer(module)] == []


def test_no_files_import_each_other_in_a_circle():
    order = TopologicalSorter({module: set(imports(module)) for module in TREES}).static_order()
    assert len(list(order)) == len(TREES)


def test_designs_fits_and_results_know_nothing_of_scorers():
    plain = [own for own in TREES if own.startswith(("design.", "results.", "linear_models."))]
    assert [own for own in plain if any(name.startswith("scoring") for name in imports(own))] == []


def private_names(tree):
    """The private names that a file defines, and those that it reads or imports."""
    defined, used = set(), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            defined.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            defined.add(node.id)
        elif isinstance(node, ast.Attribute):
            (defined if isinstance(node.ctx, ast.Store) else used).add(node.attr)
        elif isinstance(node, ast.ImportFrom):
            used.update(alias.name for alias in node.names)
    return [{n for n in own if n[0] == "_" and n[:2] != "__"} for own in (defined, used)]


def test_no_file_uses_a_private_name_of_another():
    names = {module: private_names(tree) for module, tree in TREES.items()}
    ours = set().union(*(defined for defined, _ in names.values()))
    borrowed = {module: (used & ours) - defined for module, (defined, used) in names.items()}
    assert {module: own for module, own in borrowed.items() if own} == {}
