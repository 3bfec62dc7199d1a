"""Two ridge regressions: the peak to come, and how far above that it may turn out."""

from typing import NamedTuple

import numpy as np

from trimtab_scaler.forecast.features import Features
from trimtab_scaler.forecast.seasons import LEADS
from trimtab_scaler.forecast.series import Floats

_FOLDS = 8
_PEAK_RIDGE = 0.003
_SPREAD_RIDGE = 0.1
_EXPECTILE = 0.95
_ROUNDS = 3
_LEAST_SPREAD = 0.3
"""Of the average spread: a calm stretch is no proof that the next minute will be calm."""
_DRIFT_LEAD = len(LEADS) // 2


class Prediction(NamedTuple):
    """On the square root of demand."""

    peak: Floats
    spread: Floats


class Model(NamedTuple):
    weights: Floats
    """A column for the peak, and one for the spread."""
    intercepts: Floats
    least_spread: float
    regularity: float
    """How much of earlier days' drift comes again, from 0 to 1."""

    def predict(self, known: Features) -> Prediction:
        rise, spread = (known.table @ self.weights + self.intercepts).T
        return Prediction(known.level + rise, np.maximum(spread, self.least_spread))


def fit(known: Features, peaks: Floats) -> tuple[Model, Prediction]:
    """Also gives each row's prediction by a model that never saw that part of the history."""
    rises = peaks - known.level
    is_usable = np.isfinite(rises + known.present)
    usable = known.table[is_usable]
    centre, scale = usable.mean(axis=0), usable.std(axis=0) + np.float32(1e-3)
    regression = _Ridge((known.table - centre) / scale)

    rises, weights = np.where(is_usable, rises, 0), is_usable.astype(np.float32)
    for_peak, rise = regression.solve(rises, weights, _PEAK_RIDGE)
    errors = rises - rise
    spread = np.full_like(errors, errors[is_usable].std())
    for _ in range(_ROUNDS):
        lopsided = np.where(errors > spread, _EXPECTILE, 1 - _EXPECTILE).astype(np.float32)
        for_spread, spread = regression.solve(errors, weights * lopsided, _SPREAD_RIDGE)

    solved = np.stack([for_peak, for_spread], axis=1)
    slopes = solved[:-1] / scale[:, np.newaxis]
    least = max(1e-3, _LEAST_SPREAD * float(spread[is_usable].mean()))
    model = Model(slopes, solved[-1] - centre @ slopes, least, _regularity(known, peaks))
    return model, Prediction(known.level + rise, np.maximum(spread, least))


def _regularity(known: Features, peaks: Floats) -> float:
    lead = LEADS[_DRIFT_LEAD]
    came, foreseen = peaks[lead:] - peaks[:-lead], known.drift[:-lead, _DRIFT_LEAD]
    foreseen = np.where(np.isnan(came), 0, foreseen)
    return float(np.clip(np.nan_to_num(came) @ foreseen / (foreseen @ foreseen + 1e-9), 0, 1))


class _Ridge:
    def __init__(self, table: Floats) -> None:
        self._count, width = table.shape
        rows = np.ones((-(-self._count // _FOLDS) * _FOLDS, width + 1), np.float32)
        rows[: self._count, :-1] = table
        self._rows = rows.reshape(_FOLDS, -1, width + 1)
        self._penalty = np.diag([1.0] * width + [1e-6])  # the intercept goes free

    def solve(self, targets: Floats, weights: Floats, ridge: float) -> tuple[Floats, Floats]:
        """The coefficients from every row, and each row's prediction from the other folds."""
        weighted = (self._rows * self._folded(weights)).transpose(0, 2, 1)
        grams, moments = (
            (weighted @ self._rows).astype(float),
            (weighted @ self._folded(targets)).astype(float),
        )
        gram, moment = grams.sum(axis=0) + self._penalty * ridge * weights.sum(), moments.sum(axis=0)
        without_each = np.linalg.solve(gram - grams, moment - moments).astype(np.float32)
        whole = np.linalg.solve(gram, moment).astype(np.float32)
        return whole.ravel(), (self._rows @ without_each).ravel()[: self._count]

    def _folded(self, values: Floats) -> Floats:
        padding = self._rows.shape[0] * self._rows.shape[1] - self._count
        return np.pad(values, (0, padding)).reshape(_FOLDS, -1, 1)
