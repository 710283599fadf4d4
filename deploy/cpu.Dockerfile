# From the repository's root: docker build -f deploy/cpu.Dockerfile -t fieldmark:cpu .
FROM python:3.11-slim
RUN --mount=type=bind,target=/source pip install --no-cache-dir "/source[cpu,otel,tokenizers]"
# Compiled for no CPU in particular, so that the kernels load on any machine. They are no slower.
ENV NUMBA_CACHE_DIR=/opt/fieldmark/kernels NUMBA_CPU_NAME=generic
RUN python -m fieldmark.serving.handlers.kernels
USER 10001:10001
ENV FIELDMARK_HOST=0.0.0.0 FIELDMARK_DEVICE=cpu FIELDMARK_LOG_FORMAT=json
EXPOSE 50051 9464
ENTRYPOINT ["fieldmark"]
CMD ["serve"]
