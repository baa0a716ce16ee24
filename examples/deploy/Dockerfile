# From the repository's root: docker build -f examples/deploy/Dockerfile -t website-operator:dev .
FROM python:3.13-slim AS build
WORKDIR /src
COPY LICENSE README.md pyproject.toml setup.cfg ./
COPY pyclientgo pyclientgo
RUN python -m venv /app && /app/bin/pip install --no-cache-dir '.[metrics]'

FROM python:3.13-slim
COPY --from=build /app /app
COPY examples/website_operator.py /app/
USER 65532:65532
# No shell in between, so that SIGTERM reaches the operator.
ENTRYPOINT ["/app/bin/python", "/app/website_operator.py"]
