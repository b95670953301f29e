"""The compiled loops: arrays in, arrays out, no labels and no GIL."""

from importlib.util import find_spec
from pathlib import Path

_HERE = Path(__file__).parent

if not all(find_spec(f"{__name__}.{source.stem}") for source in _HERE.glob("*.pyx")):
    raise ImportError(
        f"Python found CytePool's source folder, {_HERE.parent}, whose compiled parts are not "
        f"built for this Python. Build them by running `pip install -e .` in {_HERE.parents[1]}. "
        "To use a CytePool that is installed elsewhere, start Python in another folder."
    )
