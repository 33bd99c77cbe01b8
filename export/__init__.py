"""From a training run to a bundle: ONNX in three precisions, checked for parity."""
