"""The process that `fieldmark serve` starts. It runs the others, and sees no request itself."""
