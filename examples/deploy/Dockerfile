# From the repository's root: docker build -f examples/deploy/Dockerfile -t website-operator:dev .
#
# EXAMPLE is the file or folder in examples/ to run, such as "volcano".
# BASE is any image that has Python 3.11 or later and the venv module. PACKAGES holds extra
# arguments for pip. For a mirror, use "--index-url=URL". With no network, put the wheels in a
# folder `wheels` beside `pyclientgo`, and use "--no-index --find-links=wheels".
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
# This form starts no shell, so SIGTERM reaches the operator directly.
ENTRYPOINT ["/app/bin/python", "/app/program"]
