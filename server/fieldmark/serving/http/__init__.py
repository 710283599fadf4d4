"""`POST /v1/classify` and `/v2/…`, over HTTP/1.1."""
