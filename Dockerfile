# Debian, since cel-expr-python has no wheel for musl.
FROM python:3.12-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/toolshake \
    && /opt/toolshake/bin/pip install --no-cache-dir --constraint requirements.lock ".[postgres]"

FROM python:3.12-slim-bookworm
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin toolshake \
    && install -d -o toolshake -g toolshake /data
COPY --from=build /opt/toolshake /opt/toolshake
ENV PATH="/opt/toolshake/bin:$PATH" \
    PYTHONUNBUFFERED=1 \
    TOOLSHAKE_HOST=0.0.0.0
USER 10001:10001
# The default database, toolshake.db, and an optional toolshake.yaml are in the working folder.
WORKDIR /data
VOLUME /data
EXPOSE 8787
# http.client, unlike urllib and curl, ignores HTTP_PROXY.
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ.get('TOOLSHAKE_PORT') or 8787), timeout=4); c.request('GET', '/_toolshake/health'); sys.exit(c.getresponse().status != 200)"]
# No shell in between, so SIGTERM reaches the proxy and it drains.
ENTRYPOINT ["toolshake"]
CMD ["serve"]
