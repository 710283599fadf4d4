"""Measure the recipes on data that they never saw, through the served ONNX files."""
