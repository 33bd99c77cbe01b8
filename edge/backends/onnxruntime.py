"""ONNX Runtime on one CPU thread: runs any graph, in any precision."""

import numpy as np
import onnxruntime

from edge.arrays import Floats
from edge.backends.base import check_inputs
from edge.errors import BackendError

FATAL_ONLY = 4  # Its errors reach us as exceptions too.


def open_session(network: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = FATAL_ONLY
    # Without VNNI its INT8 products would otherwise saturate 16 bits.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])


class OnnxRuntimeBackend:
    def __init__(self, network: bytes) -> None:
        try:
            self._session = open_session(network)
        except Exception as error:  # Its exceptions share no other base.
            raise BackendError(f"ONNX Runtime cannot load the network: {error}") from error
        first_input = self._session.get_inputs()[0]
        self._input_name, self._input_shape = first_input.name, first_input.shape[1:]
        self._input_size = int(np.prod(self._input_shape))
        self._output_size = int(self._session.get_outputs()[0].shape[1])

    def run(self, inputs: Floats) -> Floats:
        check_inputs(inputs, self._input_size)
        if not len(inputs):
            return np.empty((0, self._output_size), np.float32)
        feed = {self._input_name: inputs.reshape(-1, *self._input_shape)}
        try:
            outputs: Floats = self._session.run(None, feed)[0]
        except Exception as error:
            raise BackendError(f"ONNX Runtime failed: {error}") from error
        return outputs

    def close(self) -> None:
        pass
