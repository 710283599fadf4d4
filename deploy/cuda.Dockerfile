# From the repository's root: docker build -f deploy/cuda.Dockerfile -t fieldmark:cuda .
# The `gpu` extra brings CUDA 13 and cuDNN 9. The host needs NVIDIA's driver 580 or later, and its
# Container Toolkit, which refuses to start the image on an older driver.
FROM python:3.11-slim
RUN --mount=type=bind,target=/source pip install --no-cache-dir "/source[gpu,otel,tokenizers]"
# Compiled for no CPU in particular, so that the kernels load on any machine. They are no slower.
ENV NUMBA_CACHE_DIR=/opt/fieldmark/kernels NUMBA_CPU_NAME=generic
RUN python -m fieldmark.serving.handlers.kernels
USER 10001:10001
ENV FIELDMARK_HOST=0.0.0.0 FIELDMARK_DEVICE=cuda FIELDMARK_LOG_FORMAT=json
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
ENV NVIDIA_REQUIRE_CUDA="cuda>=13.0"
EXPOSE 50051 9464
ENTRYPOINT ["fieldmark"]
CMD ["serve"]
