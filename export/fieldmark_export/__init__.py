"""Data sets, training, ONNX export and the checks on them. Needs the `train` extra."""
