"""Runs a model's graph in ONNX Runtime."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from skewtune.models.inference.ensemble import TunedModel
from skewtune.models.inference.graph.array import TracedArray
from skewtune.models.inference.graph.builder import GraphBuilder
from skewtune.models.inference.graph.stacking import add_traced_nodes
from skewtune.models.inference.graph.tracing import trace_scores
from skewtune.startup import count_usable_cpus

# ONNX Runtime reads this on import. Without it, it starts a thread that uploads usage events.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

# A block's tensors should fit the CPU cache, but trees are slower with under 128 rows.
BLOCK_CELLS, MIN_BLOCK_ROWS, MAX_BLOCK_ROWS = 2**19, 16, 256
_LOG_ERRORS_ONLY = 3


class ScoreSession:
    """Has no threads between calls, so a process that holds one can fork."""

    def __init__(self, model: TunedModel) -> None:
        width, builder = model.encoder.n_columns, GraphBuilder()
        scores = trace_scores(model, TracedArray.start_trace(width))
        x = builder.add_node("Transpose", builder.add_input("x", np.float64, ["rows", width]))
        layout = add_traced_nodes(builder, x, [scores])
        output = builder.add_node("Transpose", layout.gather(scores.ids[0]))
        builder.add_output("scores", output, np.float64, ["rows", scores.shape[1]])

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = _LOG_ERRORS_ONLY
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self._session = onnxruntime.InferenceSession(
            builder.model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
        self._class_count = scores.shape[1]
        self._block_rows = min(
            MAX_BLOCK_ROWS, max(MIN_BLOCK_ROWS, BLOCK_CELLS // max(layout.widths))
        )

    def predict_scores(self, x: np.ndarray) -> np.ndarray:
        if not len(x):
            return np.empty((0, self._class_count))
        if len(x) <= self._block_rows:
            return self._run(x)
        blocks = np.split(x, range(self._block_rows, len(x), self._block_rows))
        with ThreadPoolExecutor(count_usable_cpus()) as executor:
            return np.concatenate(list(executor.map(self._run, blocks)))

    def _run(self, x: np.ndarray) -> np.ndarray:
        return self._session.run(["scores"], {"x": np.ascontiguousarray(x, np.float64)})[0]
