"""What tables of given names and organisations, in many scripts, teach about names."""
