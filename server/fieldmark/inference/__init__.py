"""Model folders, ONNX Runtime sessions, branches and their combiner."""
