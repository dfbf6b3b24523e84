FROM python:3.12-slim AS build
RUN pip install --no-cache-dir uv && python -m venv --without-pip /opt/coldaisle
WORKDIR /source

# The lock also lists the lab's and the developers' tools. As constraints it pins without adding.
COPY pyproject.toml requirements.txt ./
RUN uv pip install --no-cache --compile-bytecode --python /opt/coldaisle \
    --constraints requirements.txt --requirements pyproject.toml --extra cooling

COPY . .
RUN uv pip install --no-cache --compile-bytecode --python /opt/coldaisle --no-deps .

FROM python:3.12-slim
COPY --from=build /opt/coldaisle /opt/coldaisle
ENV PATH=/opt/coldaisle/bin:$PATH ORT_DISABLE_TELEMETRY=1 PYTHONUNBUFFERED=1
# BLAS would start a spinning thread for each of the host's cores, whatever the pod requests.
ENV OPENBLAS_NUM_THREADS=1
RUN useradd --uid 65532 --no-create-home --shell /usr/sbin/nologin coldaisle
USER 65532:65532
ENTRYPOINT ["coldaisle"]
