"""Long tables of gene sets: where their signs are, and cells that join several genes."""

import re
import warnings

import numpy as np
import pandas as pd

from cytepool._common.arrays import Floats
from cytepool._common.errors import Argument, ArgumentError, ArgumentWarning
from cytepool._common.labels import as_label, as_labels, count, listing, locate
from cytepool.data.genes.set_members import finite_weights

SIGN_WORDS = {
    **dict.fromkeys(["up", "activation", "stimulation", "positive"], 1.0),
    **dict.fromkeys(["down", "repression", "inhibition", "negative"], -1.0),
    "unknown": 0.0,
}

_is_gene = re.compile(r"\w[\w.@+-]+").fullmatch
_is_number = re.compile(r"[-+]?[\d.]+").fullmatch


def memberships(table: pd.DataFrame, source: str, target: str, weight: str | None) -> pd.DataFrame:
    """The columns `source` and `target` as text, and `weight` if the table has weights or signs."""
    columns = as_labels(table.columns, "column")
    named = weight is not None and (weight != "weight" or weight in columns)
    locate([source, target, weight] if named else [source, target], columns, "column")
    rows = pd.DataFrame(
        {
            "source": as_labels(table[source], "gene_set"),
            "target": as_labels(table[target], "gene"),
        },
        dtype=object,
    )
    if weight is None:
        return rows
    if named and not holds_sign_words(table[weight]):
        return rows.assign(weight=finite_weights(table[weight], "the table"))
    others = table.drop(columns=[source, target])
    signs = _lower(table[weight]).map(SIGN_WORDS).to_numpy() if named else _omnipath_signs(others)
    if signs is not None:
        return _with_one_sign(rows.assign(weight=signs))
    for name, column in others.items():
        if str(name).lower() in ("weight", "weights", "mor", "sign") or holds_sign_words(column):
            raise ArgumentError(
                "Pass ",
                Argument("weight", name),
                " to use that column as the weights, or ",
                Argument("weight", None),
                " to read the sets without signs.",
            )
    return rows


def holds_sign_words(column: pd.Series) -> bool:
    """Whether a column says "up" and "down", or the like."""
    if column.empty or str(column.iloc[0]).lower() not in SIGN_WORDS:
        return False
    words = set(_lower(column))
    return words <= SIGN_WORDS.keys() and bool(words - {"unknown"})


def _lower(column: pd.Series) -> pd.Series:
    return column.astype(object).map(as_label).str.lower()


def _omnipath_signs(table: pd.DataFrame) -> Floats | None:
    """1 or -1, and 0 where a row has both effects or neither and no consensus settles that."""
    columns = {re.sub(r"[\W_]", "", str(name).lower()): column for name, column in table.items()}

    def marks(name: str) -> Floats:
        if name not in columns:
            return np.zeros(len(table))
        column = columns[name]
        flags = pd.to_numeric(_lower(column).replace({"true": "1", "false": "0"}), errors="coerce")
        if len(odd := column[~flags.isin([0, 1]).to_numpy()].unique()):
            raise ValueError(
                f"The column {column.name!r} must be true or false; it has {listing(odd)}."
            )
        return flags.to_numpy(dtype=float)

    if not any(re.fullmatch("(is|consensus)(stimulation|inhibition)", name) for name in columns):
        return None
    stated, agreed = (
        marks(f"{kind}stimulation") - marks(f"{kind}inhibition") for kind in ("is", "consensus")
    )
    return np.where(stated, stated, agreed)


def _with_one_sign(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the targets whose rows give them no sign, or both."""
    signs = rows.groupby(["source", "target"])["weight"]
    sign = np.sign(signs.transform("max") + signs.transform("min"))
    if len(unclear := rows[sign == 0].drop_duplicates(["source", "target"])):
        pairs = unclear["target"] + " in " + unclear["source"]
        warnings.warn(
            ArgumentWarning(
                f"Set aside {count(len(pairs), 'target')} with both signs or with none: "
                f"{listing(pairs, 3)}. To keep every target, without signs, pass ",
                Argument("weight", None),
                ".",
            ),
            stacklevel=4,
        )
    return rows.assign(weight=sign)[sign != 0]


def split_joined(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each gene of a cell such as "CD3D, CD3E". PIP1;2 and a phrase are one name."""
    for separator in ",;/":
        cells = [cell for cell in rows["target"].unique() if separator in cell]
        pieces = {cell: split for cell in cells if (split := _pieces(cell, separator))}
        # One plain list shows that the column uses this separator.
        if any(all(map(_is_gene, split)) for split in pieces.values()):
            lists = [pieces.get(cell, cell) for cell in rows["target"]]
            rows = rows.assign(target=pd.Series(lists, rows.index, object)).explode("target")
            rows = rows.reset_index(drop=True)
    return rows


def _pieces(cell: str, separator: str) -> list[str]:
    """The names in a cell, or none if the separator is part of one name."""
    pieces = list(filter(None, (piece.strip(" \n[]'\"") for piece in cell.split(separator))))
    n_names = sum(not _is_number(piece) for piece in pieces)
    in_brackets = any(piece.count("(") != piece.count(")") for piece in pieces)
    return [] if in_brackets or n_names == 1 < len(pieces) else pieces
