# From the repository's root: docker build -f deploy/cuda.Dockerfile -t fieldmark:cuda .
# The `gpu` extra brings CUDA and cuDNN. The host needs a driver and the NVIDIA Container Toolkit.
FROM python:3.11-slim
RUN --mount=type=bind,target=/source pip install --no-cache-dir "/source[gpu]"
USER 10001:10001
ENV FIELDMARK_HOST=0.0.0.0 FIELDMARK_DEVICE=cuda FIELDMARK_LOG_FORMAT=json
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
EXPOSE 50051 9464
ENTRYPOINT ["fieldmark"]
CMD ["serve"]
