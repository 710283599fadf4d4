"""OpenTelemetry traces. Only `export` imports OpenTelemetry, and only if traces are asked for."""
