FROM python:3.11-slim AS build
RUN python -m venv /opt/gateway
WORKDIR /src
COPY pyproject.toml README.md gateway.yaml ./
COPY plans plans
COPY gateway gateway
RUN /opt/gateway/bin/pip install --no-cache-dir '.[kafka,postgres,s3]' \
    && /opt/gateway/bin/gateway init /etc/gateway

FROM python:3.11-slim
RUN useradd --system --uid 10001 gateway && install -d -o gateway -m 700 /data
COPY --from=build /opt/gateway /opt/gateway
# The starter config. Mount your own folder over it.
COPY --from=build /etc/gateway /etc/gateway
ENV PATH=/opt/gateway/bin:$PATH \
    GATEWAY_CONFIG=/etc/gateway/gateway.yaml \
    GATEWAY_LISTEN=0.0.0.0:8080 \
    GATEWAY_ADMIN_LISTEN=0.0.0.0:8081 \
    GATEWAY_DATA_DIR=/data
USER 10001
VOLUME /data
EXPOSE 8080 8081
HEALTHCHECK --interval=15s --timeout=5s --start-period=15s \
    CMD ["python", "-c", "import http.client as h, sys; c = h.HTTPConnection('127.0.0.1', 8080); c.request('GET', '/health'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["gateway"]
CMD ["serve"]
