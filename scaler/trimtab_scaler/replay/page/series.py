"""Every step of a replay, packed for `assets/series.js`. No user text is in it: names come from the page."""

import json
import zlib
from base64 import b64encode
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trimtab_scaler.replay.page.shortfalls import Shortfall
from trimtab_scaler.replay.result import Replay


def series(replay: Replay, shortfalls: Sequence[Sequence[Shortfall]]) -> str:
    runs = [
        {
            "ready": _pack(run.ready),
            "starting": _pack(run.replicas - run.ready),
            "firsts": _pack([shortfall.first for shortfall in found]),
            "lengths": _pack([shortfall.end - shortfall.first for shortfall in found]),
            "depths": _pack([round(shortfall.depth * 100) for shortfall in found]),
        }
        for run, found in zip(replay.runs, shortfalls, strict=True)
    ]
    return json.dumps(
        {
            "start": float(replay.start),
            "period": float(replay.period_seconds),
            "capacity": float(replay.capacity),
            "scoredFrom": int(replay.scored_from),
            "load": _pack(_rounded_bits(replay.load)),
            "runs": runs,
        }
    )


def _rounded_bits(load: NDArray[np.float64]) -> NDArray[np.uint32]:
    """As 32-bit floats without their last byte, which is noise that would not compress. Four digits stay."""
    return (load.astype(np.float32).view(np.uint32) + 0x80) & np.uint32(0xFFFFFF00)


def _pack(values: ArrayLike) -> str:
    """Like bytes of 32-bit numbers are put together, since most of them then repeat."""
    planes = np.asarray(values).astype("<u4").view(np.uint8).reshape(-1, 4).T
    return b64encode(zlib.compress(planes.tobytes())).decode()
