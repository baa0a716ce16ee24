# From the repository's root: docker build -f examples/deploy/Dockerfile -t website-operator:dev .
#
# EXAMPLE is the file or folder in examples/ to run, such as "volcano".
# BASE is any image with Python 3.11 or later and venv. PACKAGES tells pip where to look: for a
# mirror "--index-url=URL", and with no network "--no-index --find-links=wheels", after filling the
# folder `wheels` beside `pyclientgo`.
ARG BASE=python:3.13-slim

FROM $BASE AS build
ARG PACKAGES=
WORKDIR /src
COPY . .
RUN python3 -m venv /app && /app/bin/pip install --no-cache-dir $PACKAGES '.[metrics,webhooks]'

FROM $BASE
COPY --from=build /app /app
ARG EXAMPLE=website_operator.py
COPY examples/$EXAMPLE /app/examples/$EXAMPLE
RUN ln -s examples/$EXAMPLE /app/program
USER 65532:65532
# No shell in between, so that SIGTERM reaches the operator.
ENTRYPOINT ["/app/bin/python", "/app/program"]
