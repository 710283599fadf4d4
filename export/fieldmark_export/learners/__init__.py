"""Ways to fit a classifier to one featuriser's output and write it as an ONNX graph."""
