"""Read a choice of iterations, episodes or workers in the ways that a pandas user writes one."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from analysis_helpers.common.errors import PitwallError

# One number or many, a mask, or the rows of a table that has them as a column.
Numbers: TypeAlias = int | Iterable[int] | np.ndarray | pd.Series | pd.DataFrame


def numbers_in(choice: Any, name: str, table: pd.DataFrame) -> np.ndarray:
    """The different values of the column `name` that a choice stands for, in rising order.

    A mask picks rows of `table`, or else values of its own index if that is called `name`.
    """
    if type(choice) is int:  # Asked many times for each redraw.
        return np.array([choice])
    if isinstance(choice, pd.DataFrame):
        if name not in choice.columns and name not in choice.index.names:
            raise PitwallError(f"To choose by a table, give it a column called {name!r}.")
        choice = choice[name] if name in choice else choice.index.get_level_values(name)
    values = _as_series(choice)
    if pd.api.types.is_bool_dtype(values) and not np.isscalar(choice):
        return np.unique(_masked(choice, values.fillna(False).astype(bool), name, table))
    if len(values) and (
        values.dtype.kind not in "iuf" or values.isna().any() or (values % 1).any()
    ):
        shown = repr(choice) if np.isscalar(choice) or isinstance(choice, slice) else "these values"
        raise PitwallError(
            f"Cannot choose the {name} by {shown}. Give a whole number, a list or range of them, "
            "or a mask."
        )
    return np.unique(values.to_numpy(np.int64))


def _as_series(choice: Any) -> pd.Series:
    if isinstance(choice, np.ndarray):
        return pd.Series(choice.ravel()).infer_objects()
    if isinstance(choice, pd.Series | pd.Index):
        return pd.Series(choice).infer_objects()
    many = isinstance(choice, Iterable) and not isinstance(choice, str)
    return pd.Series(list(choice) if many else [choice])


def _masked(choice: Any, mask: pd.Series, name: str, table: pd.DataFrame) -> pd.Series | pd.Index:
    if mask.index.name == name:  # As `groupby` gives it.
        return mask.index[mask]
    if len(mask) == len(table) and not isinstance(choice, pd.Series):
        return table[name][mask.to_numpy()]
    if mask.index.sort_values().equals(table.index.sort_values()):  # Either may be sorted.
        return table[name].loc[mask.index[mask]]
    raise PitwallError(
        f"This mask of {len(mask):,} values does not line up with the run's {len(table):,} "
        f"{name}s. Make it from this run's whole table of {name}s, or pass the numbers, as in "
        f"table[mask].{name}."
    )
