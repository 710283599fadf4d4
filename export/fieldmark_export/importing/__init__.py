"""Make a model folder of a graph that was trained elsewhere. Start at `importer.py`."""
