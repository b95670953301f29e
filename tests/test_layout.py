"""The code runs in one direction: no import upwards or in a circle, and no use of private names."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import cytepool as cp

PACKAGE = Path(cp.__file__).parent
# Each imports only from those before it. A name without a dot is its folder's own files.
LAYERS = [
    *("_common", "_ext", "_storage", "data", "io"),
    *("scoring", "scoring.methods", "scoring.functions", "scoring.cells", "design", "inference"),
    *("set_tests.parts", "set_tests", "set_tests.methods"),
    *("set_tests.functions", "set_tests.lists", "set_tests.__init__"),
    *(
        "_upgrades",
        "safeguards",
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


def test_designs_and_results_know_nothing_of_scorers():
    plain = [name for name in TREES if name.startswith(("design.", "inference.results."))]
    assert len(plain) > 20
    assert [name for name in plain if any("scoring" in other for other in imports(name))] == []


def test_the_fitting_code_knows_no_safeguard_by_name():
    defined_in = {
        type(guard).__module__.removeprefix("cytepool.") for guard in cp.default_safeguards()
    }
    fitting = ("inference.linear.", "inference.results.", "inference.limma", "inference.voom")
    fitting += ("inference.moderation", "set_tests.base", "set_tests.cell_type", "report.")
    users = {module for module in TREES if defined_in & set(imports(module))}
    assert "inference.safeguards.choice" in users
    assert [module for module in users if module.startswith(fitting)] == []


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


def test_no_folder_uses_a_private_name_of_another():
    defined, used = defaultdict(set), defaultdict(set)
    for module, tree in TREES.items():
        folder, names = module.split(".")[0], private_names(tree)
        defined[folder] |= names[0]
        used[folder] |= names[1]
    ours = set().union(*defined.values())
    borrowed = {folder: (used[folder] & ours) - defined[folder] for folder in used}
    assert {folder: names for folder, names in borrowed.items() if names} == {}
