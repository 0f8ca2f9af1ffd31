# Build from the top of the repository: docker build -f docker/Dockerfile -t rrscope .

FROM debian:trixie-slim AS userland
COPY docker/packages.txt /tmp/
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive xargs -a /tmp/packages.txt apt-get install -y --no-install-recommends \
 && rm -rf /var/lib/apt/lists/* /tmp/packages.txt

FROM golang:1.26-trixie AS service
WORKDIR /src
ENV CGO_CFLAGS=-O2
COPY go.mod go.sum ./
# SQLite is slow to compile, so it has a layer that outlives changes to the source.
RUN go build -trimpath github.com/mattn/go-sqlite3 github.com/modelcontextprotocol/go-sdk/mcp
COPY . .
RUN go build -trimpath -ldflags=-s -o /rrscope ./cmd/rrscope

FROM userland AS softticks
COPY docker/softticks /src
RUN make -C /src -j"$(nproc)" OUT=/softticks.so
COPY docker/helpers /src-helpers
RUN mkdir /helpers && make -C /src-helpers OUT=/helpers

FROM userland
COPY --from=softticks /softticks.so /usr/local/lib/rrscope/softticks.so
COPY --from=softticks /helpers /usr/local/lib/rrscope/helpers
COPY --from=service /rrscope /usr/local/bin/rrscope
COPY docker/examples /usr/share/rrscope/examples
RUN chmod -R a+rX /usr/share/rrscope /usr/local/lib/rrscope && mkdir /workspace && mkdir -m 700 /data
# A host's AppArmor profile for /usr/bin/bwrap also attaches in a container, and takes the capabilities that leaving root needs.
RUN cp /usr/bin/bwrap /usr/local/bin/
ENV RRSCOPE_HOST_ROOT=/host RRSCOPE_ADDR=0.0.0.0:8000 RRSCOPE_DATA=/data RRSCOPE_WORKSPACE=/workspace
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=5s --timeout=5s --start-period=60s \
  CMD ["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/${RRSCOPE_ADDR##*:} && printf 'GET /healthz HTTP/1.0\\r\\nHost: localhost\\r\\n\\r\\n' >&3 && head -1 <&3 | grep -q ' 200 '"]
ENTRYPOINT ["tini", "--", "rrscope"]
CMD ["serve"]
