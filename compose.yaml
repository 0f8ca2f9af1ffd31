# Settings come from the environment or from a .env file beside this one: see docs/configuration.md.
services:
  rrscope:
    image: ${RRSCOPE_IMAGE:-rrscope}
    pull_policy: build
    build:
      context: .
      dockerfile: docker/Dockerfile
      network: host # so that the build reaches package mirrors wherever the host does
    restart: unless-stopped

    # The privileges build the sandbox. rr and recorded programs get none of them, so they do not open the CPU's counter.
    privileged: ${RRSCOPE_PRIVILEGED:-true}
    # With RRSCOPE_PRIVILEGED=false, these are enough for the sandbox.
    cap_add: [SYS_PTRACE]
    security_opt: [seccomp=unconfined, systempaths=unconfined, apparmor=unconfined]

    ports:
      - ${RRSCOPE_ADDR:-127.0.0.1:8000}:8000
    volumes:
      - data:/data
      # The same paths as on the host, so that an agent's paths and the debug info agree.
      - type: bind
        # sudo unsets PWD. Older versions of Compose would fail on ${PWD:?} even when it is not needed.
        source: &workspace ${RRSCOPE_WORKSPACE:-${PWD:-/set-RRSCOPE_WORKSPACE-to-the-folder-of-your-code}}
        target: *workspace
        bind: {create_host_path: false}
      - type: bind
        source: &host-traces ${RRSCOPE_HOST_TRACES:-${_RR_TRACE_DIR:-${XDG_DATA_HOME:-${HOME}/.local/share}/rr}}
        target: *host-traces
        read_only: true
        bind: {create_host_path: true}
      # Sandboxes get only its system folders and toolchains: see docs/security.md.
      - /:/host:ro
    logging:
      driver: local # rotated, unlike the default

    environment:
      RRSCOPE_WORKSPACE: *workspace
      RRSCOPE_HOST_TRACES: *host-traces
      RRSCOPE_HOME: ${RRSCOPE_HOME:-${HOME}}
      RRSCOPE_HOST_ROOT: /host
      RRSCOPE_HOST_PATH: ${RRSCOPE_HOST_PATH:-${PATH:-}}
      RRSCOPE_HOST_PROGRAMS:
      RRSCOPE_HOST_FOLDERS:
      RRSCOPE_PUBLIC_URL: ${RRSCOPE_PUBLIC_URL:-${RRSCOPE_ADDR:-127.0.0.1:8000}}
      RRSCOPE_TOKEN:
      RRSCOPE_ALLOWED_HOSTS:
      RRSCOPE_COUNTER:
      RRSCOPE_MICROARCH:
      RRSCOPE_TIMELINE:
      RRSCOPE_SYSCALL_BUFFER:
      RRSCOPE_NETWORK:
      RRSCOPE_SOURCE_MAP:
      RRSCOPE_MAX_REPLAYS:
      RRSCOPE_IDLE_TIMEOUT:
      RRSCOPE_MAX_RECORD_TIME:
      RRSCOPE_MAX_TRACE_SIZE:
      RRSCOPE_MAX_DATA_SIZE:
      RRSCOPE_MAX_MEMORY:
      RRSCOPE_MAX_PROCESSES:
      RRSCOPE_KEEP_TRACES:
      RRSCOPE_KEEP_HISTORY:
      RRSCOPE_EXAMPLE:
      RRSCOPE_LOG_LEVEL:
      RRSCOPE_LOG_FORMAT:
      # Where the host's toolchains are, if not in their usual places.
      CARGO_HOME:
      RUSTUP_HOME:
      GOROOT:
      GOPATH:
      GOMODCACHE:
      GOCACHE:
      XDG_CACHE_HOME:
      PYENV_ROOT:
      CONDA_PREFIX:
      MAMBA_ROOT_PREFIX:
      VIRTUAL_ENV:

networks:
  default:
    driver_opts:
      com.docker.network.bridge.host_binding_ipv4: 127.0.0.1 # for an RRSCOPE_ADDR that is only a port

volumes:
  data:
