"""Running a converted network on ONNX Runtime, which needs no PyTorch once the conversion is cached."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from functools import cache as memoised
from typing import Any

from radvqa import cache
from radvqa.arrays import Array
from radvqa.errors import RadvqaError
from radvqa.parallel import cores
from radvqa.progress import log

PRECISIONS = ("int8", "fp32", "cuda")
GRAPH_VERSION = 1  # raise when a network would convert to other outputs


def precision() -> str:
    """CUDA where there is a GPU, and otherwise int8, unless RADVQA_PRECISION says another."""
    chosen = os.environ.get("RADVQA_PRECISION", "").lower() or ("cuda" if _has_cuda() else "int8")
    if chosen not in PRECISIONS:
        raise RadvqaError(f"The precision {chosen!r} is not one of: {', '.join(PRECISIONS)}.")
    if chosen == "cuda" and not _has_cuda():
        raise RadvqaError("The precision 'cuda' needs a GPU, and PyTorch finds none.")
    return chosen


@memoised
def _has_cuda() -> bool:
    try:  # looking for the driver first spares CPU machines the import of PyTorch
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()


class Graph:
    """A network, converted on first use and then read from the cache."""

    def __init__(self, name: str, identity: tuple[object, ...], convert: Callable[[], bytes]) -> None:
        self._name, self._identity, self._convert = name, identity, convert
        self._sessions: dict[int, Any] = {}
        self._lock = threading.Lock()

    def run(self, values: Array, *, alone: bool) -> list[Array]:
        """An input that is `alone` gets every core. Many inputs go quicker on a core each."""
        threads = cores() if alone else 1
        with self._lock:
            if threads not in self._sessions:
                self._sessions[threads] = self._open(threads)
        return list(self._sessions[threads].run(None, {"input": values[None]}))

    def _open(self, threads: int) -> Any:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        graphs = cache.Cache("graphs", GRAPH_VERSION, *self._identity)
        if (graph := graphs.get("graph")) is None:
            log.info(f"Converting {self._name} for this machine, once.")
            graph = self._convert()
            graphs.put("graph", graph)
            cache.trim()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        options.add_session_config_entry("session.force_spinning_stop", "1")
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
