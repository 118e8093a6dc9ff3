"""Running a converted network on ONNX Runtime."""

import os
import threading
from collections.abc import Callable
from typing import Any

from radvqa._util import cache
from radvqa._util.arrays import Array
from radvqa._util.errors import RadvqaError
from radvqa._util.extras import require_torch_extra
from radvqa._util.parallel import cores, has_usable_gpu
from radvqa._util.progress import log
from radvqa.encoders.weights import Weights

PRECISIONS = ("int8", "fp32", "cuda")
GRAPH_VERSION = 4  # raise when a network would convert to other outputs
INPUT = "input"  # the name of every graph's one input
TENSOR_FILE = "tensors"  # where a graph says that its weights are
_LENGTH_BYTES = 8


def precision() -> str:
    """CUDA where there is a GPU, and otherwise int8, unless RADVQA_PRECISION says another."""
    chosen = os.environ.get("RADVQA_PRECISION", "").lower() or ("cuda" if has_usable_gpu() else "int8")
    if chosen not in PRECISIONS:
        raise RadvqaError(f"The precision {chosen!r} is not one of: {', '.join(PRECISIONS)}.")
    if chosen == "cuda" and not has_usable_gpu():
        require_torch_extra("The precision 'cuda'")
        raise RadvqaError("The precision 'cuda' needs a GPU, and PyTorch finds none that it can use.")
    return chosen


def runtime_version() -> str:
    """Versions differ in a sum's last bit, and rounding to int8 in every layer turns that into other features."""
    import onnxruntime

    return onnxruntime.__version__


def open_session(graph: bytes, tensors: bytes | memoryview, threads: int) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_external_initializers_from_files_in_memory([TENSOR_FILE], [tensors], [len(tensors)])
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class Graph:
    """A network, converted on first use and then read from the cache.

    `convert` gives an ONNX graph and, apart from it, its tensors, because a graph cannot hold more than 2 GB.
    """

    def __init__(
        self, weights: Weights, variant: tuple[object, ...], convert: Callable[[], tuple[bytes, bytes]]
    ) -> None:
        self._weights, self._variant, self._convert = weights, variant, convert
        self._sessions: dict[int, Any] = {}
        self._uncached: bytes | None = None
        self._lock = threading.Lock()

    def run(self, values: Array, *, alone: bool) -> list[Array]:
        """An input that is `alone` gets every core. Many inputs go quicker on a core each."""
        threads = cores() if alone else 1
        with self._lock:
            if threads not in self._sessions:
                self._sessions[threads] = self._open(threads)
        return list(self._sessions[threads].run(None, {INPUT: values[None]}))

    def _open(self, threads: int) -> Any:
        entry = memoryview(self._entry())
        end = _LENGTH_BYTES + int.from_bytes(entry[:_LENGTH_BYTES])
        return open_session(bytes(entry[_LENGTH_BYTES:end]), entry[end:], threads)

    def _entry(self) -> bytes:
        """The graph's length, the graph and its tensors, in one entry so that they always belong together."""
        graphs = cache.Cache("graphs", GRAPH_VERSION, *self._weights.identity(), *self._variant)
        if entry := self._uncached or graphs.get("graph"):
            return entry
        self._weights.folder()  # any download comes first, and has its own message
        log.info(f"Converting {self._weights.name} for this machine, once.")
        graph, tensors = self._convert()
        graphs.put("graph", entry := b"".join([len(graph).to_bytes(_LENGTH_BYTES), graph, tensors]))
        cache.trim()
        if "graph" not in graphs:
            self._uncached = entry  # or the next session would convert again
        return entry
