"""Word scores and training examples, from tables of given names and organisations."""
