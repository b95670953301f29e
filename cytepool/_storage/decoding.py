"""Builds values from the descriptions that `encoding` made. Nothing is imported or evaluated."""

import json
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from cytepool._common.errors import Phrase
from cytepool._storage.classes import UnknownClass, find_class, layout_of, restore
from cytepool._storage.encoding import CLOCKS, COLLECTIONS, PHRASE_PARTS
from cytepool._storage.migrations import migrate

SPARSE_LAYOUTS = {
    "csr_array": sparse.csr_array,
    "csc_array": sparse.csc_array,
    "coo_array": sparse.coo_array,
    "csr_matrix": sparse.csr_matrix,
    "csc_matrix": sparse.csc_matrix,
    "coo_matrix": sparse.coo_matrix,
}


class Decoder:
    """`read` returns a new, flat copy of the array of a given name; `version` is the file's."""

    def __init__(self, read: Callable[[str], np.ndarray], version: int) -> None:
        self._read, self._version = read, version

    def decode(self, node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        decode = self.decode
        match kind := node["type"]:
            case "object":
                return self._object(node)
            case "phrase":
                return Phrase(*map(decode, node["parts"]))
            case "argument" | "aside" | "citation":
                return PHRASE_PARTS[kind](**decode(node["fields"]))
            case "dict":
                return {decode(key): decode(value) for key, value in node["items"]}
            case "list" | "tuple" | "set" | "frozenset":
                return COLLECTIONS[kind](map(decode, node["items"]))
            case "array":
                return self._read(node["data"]).view(node["dtype"]).reshape(node["shape"])
            case "objects":
                levels = json.loads(self._read(node["levels"]).tobytes())
                codes = decode(node["codes"])
                if all(level["type"] == "phrase" for level in levels if isinstance(level, dict)):
                    shared = np.fromiter(map(decode, levels), object)
                    return shared[codes.ravel()].reshape(codes.shape)
                # Each cell gets a list of its own, say.
                cells = (decode(levels[code]) for code in codes.ravel().tolist())
                return np.fromiter(cells, object, codes.size).reshape(codes.shape)
            case "sparse":
                return self._sparse(node)
            case "categorical":
                dtype = pd.CategoricalDtype(decode(node["categories"]), node["ordered"])
                return pd.Categorical.from_codes(decode(node["codes"]), dtype=dtype)
            case "text":
                values = decode(node["values"])
                text = pd.Index([""]).dtype
                return values if isinstance(text, np.dtype) else pd.array(values, dtype=text)
            case "extension" if "[pyarrow]" in node["dtype"] and not find_spec("pyarrow"):
                return pd.array(decode(node["values"]))
            case "extension":
                return pd.array(decode(node["values"]), dtype=node["dtype"])
            case "index" if "range" in node:
                return pd.RangeIndex(*node["range"], name=decode(node["name"]))
            case "index":
                values, name = decode(node["values"]), decode(node["name"])
                return pd.Index(values, dtype=values.dtype, name=name, tupleize_cols=False)
            case "multi_index":
                return pd.MultiIndex.from_arrays(list(map(decode, node["levels"])))
            case "frame" | "series" | "data_array" | "dataset":
                labelled = self._labelled(node)
                labelled.attrs = decode(node["attrs"])
                return labelled
        return self._scalar(node)

    def _object(self, node: dict[str, Any]) -> Any:
        state: dict[str, Any] = {}
        unknown: dict[str, UnknownClass] = {}
        for name, value in node["state"].items():
            try:
                state[name] = self.decode(value)
            except UnknownClass as error:
                state[name], unknown[name] = None, error
        cls = find_class(node["class"], node["module"])
        for name, reason in unknown.items():
            # Nothing else may fall back on None: for a filter, that would mean keeping every gene.
            if name != layout_of(cls).dispensable:
                raise reason
        migrate(cls, state, self._version)
        return restore(cls, state, node.get("settings", []))

    def _sparse(self, node: dict[str, Any]) -> Any:
        data, *places = map(self.decode, node["parts"])
        build, shape = SPARSE_LAYOUTS[node["layout"]], tuple(node["shape"])
        if node["layout"].startswith("coo"):
            return build((data, tuple(places)), shape=shape).asformat(node["format"])
        matrix = build((data, *places), shape=shape)
        matrix.check_format()
        return matrix

    def _labelled(self, node: dict[str, Any]) -> Any:
        decode = self.decode
        if node["type"] == "dataset":
            return xr.Dataset(self._variables(node["variables"]), self._variables(node["coords"]))
        if node["type"] == "data_array":
            values, coords = self._variable(node["values"]), self._variables(node["coords"])
            return xr.DataArray(values, coords, name=decode(node["name"]))
        index = decode(node["index"])
        if node["type"] == "series":
            return self._column(node["values"]).set_axis(index).rename(decode(node["name"]))
        if "matrix" in node:
            return pd.DataFrame(decode(node["matrix"]), index, decode(node["columns"]), copy=False)
        columns = dict(enumerate(map(self._column, node["values"])))
        frame = pd.DataFrame(columns, index=pd.RangeIndex(len(index)))
        frame.index, frame.columns = index, decode(node["columns"])
        return frame

    def _column(self, node: dict[str, Any]) -> pd.Series:
        values = self.decode(node)
        return pd.Series(values, dtype=values.dtype, copy=False)

    def _variables(self, nodes: list[Any]) -> dict[Any, xr.Variable]:
        return {self.decode(name): self._variable(node) for name, node in nodes}

    def _variable(self, node: list[Any]) -> xr.Variable:
        dims, values, attrs = map(self.decode, node)
        values.flags.writeable = False  # as the counts of a cube and the scores are
        return xr.Variable(dims, values, attrs, fastpath=True)

    def _scalar(self, node: dict[str, Any]) -> Any:
        value = self.decode(node.get("value"))
        match kind := node["type"]:
            case "float":
                return float(value)
            case "NA":
                return pd.NA
            case "NaT":
                return pd.NaT
            case "scalar":
                return np.frombuffer(bytes.fromhex(value), node["dtype"])[0]
            case "bytes":
                return bytes.fromhex(value)
            case "timestamp" if node["zone"] is None:
                return pd.Timestamp(value)
            case "timestamp":
                return pd.Timestamp(value).tz_localize("UTC").tz_convert(node["zone"])
            case "duration":
                return pd.Timedelta(value)
            case "period":
                return pd.Period(ordinal=value, freq=node["unit"])
            case "interval":
                left, right = map(self.decode, node["ends"])
                return pd.Interval(left, right, node["closed"])
        return CLOCKS[kind].fromisoformat(value)
