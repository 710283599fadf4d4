"""`POST /v1/classify`, over HTTP/1.1."""
