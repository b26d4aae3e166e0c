# Clubhaul on a small Kubernetes, for trying it out. docs/guides/installing.md says how to use it and what is tested.
name: clubhaul

x-service: &service
  build: .
  # The kubeconfig names 127.0.0.1, so the services share the network of the cluster's container.
  network_mode: service:kubernetes
  depends_on:
    kubernetes: {condition: service_healthy}
    nats: {condition: service_healthy}
    registry: {condition: service_healthy}
  volumes: ["kubeconfig:/kubeconfig:ro"]
  tmpfs: [/tmp]
  read_only: true
  init: true
  restart: unless-stopped
  healthcheck:
    test:
    - CMD
    - python3
    - -c
    - import os, urllib.request; urllib.request.urlopen(f"http://{os.environ['CLUBHAUL_HEALTH_ADDRESS']}/readyz")
    interval: 10s
    timeout: 5s
    start_period: 60s

x-settings: &settings
  KUBECONFIG: /kubeconfig/config
  CLUBHAUL_NATS_URL: nats://nats:4222
  CLUBHAUL_REPLICA_NAME: compose
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: http://traces:4318/v1/traces

x-sources: &sources
  CLUBHAUL_REGISTRY_MIRRORS: registry.example=registry:5000
  CLUBHAUL_PLAIN_HTTP_REGISTRIES: registry:5000

services:
  nats:
    image: docker.io/library/nats:2.15.1-alpine
    command: [nats-server, --config, /etc/nats/clubhaul.conf]
    configs: [{source: nats, target: /etc/nats/clubhaul.conf}]
    volumes: ["nats:/data"]
    ports: ["127.0.0.1:4222:4222"]
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:8222/healthz"]
      interval: 5s

  registry:
    image: docker.io/library/registry:2.8.3
    volumes: ["registry:/var/lib/registry"]
    ports: ["127.0.0.1:5000:5000"]
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:5000/v2/"]
      interval: 5s

  traces:
    image: docker.io/jaegertracing/all-in-one:1.62.0
    environment: {COLLECTOR_OTLP_HTTP_HOST_PORT: "0.0.0.0:4318"}
    ports: ["127.0.0.1:16686:16686"]
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:14269/"]
      interval: 5s

  kubernetes:
    image: docker.io/rancher/k3s:v1.34.1-k3s1
    command:
    - server
    - --node-name=clubhaul
    - --disable=traefik,servicelb,metrics-server
    - --write-kubeconfig=/kubeconfig/config
    - --write-kubeconfig-mode=644
    privileged: true
    tmpfs: [/run, /var/run]
    configs:
    - {source: namespace, target: /var/lib/rancher/k3s/server/manifests/clubhaul-namespace.yaml}
    - {source: mirrors, target: /etc/rancher/k3s/registries.yaml}
    volumes:
    - kubernetes:/var/lib/rancher/k3s
    - kubeconfig:/kubeconfig
    # k3s applies what it finds in this folder.
    - ./contracts/crds:/var/lib/rancher/k3s/server/manifests/clubhaul-crds:ro
    - ./contracts/policies.yaml:/var/lib/rancher/k3s/server/manifests/clubhaul-policies.yaml:ro
    # The API server, then catalogs and uploads, which the services serve on this container's network.
    ports: ["127.0.0.1:6443:6443", "127.0.0.1:8470:8470", "127.0.0.1:8471:8471"]
    healthcheck:
      test: [CMD, kubectl, --kubeconfig=/kubeconfig/config, get, "clusterextensions,clustercatalogs,bundles"]
      interval: 5s
      start_period: 120s

  catalog-watcher:
    <<: *service
    command: [serve, catalog-watcher]
    environment:
      <<: [*settings, *sources]
      CLUBHAUL_HEALTH_ADDRESS: 127.0.0.1:8472
      CLUBHAUL_CATALOG_HOST: 0.0.0.0
      CLUBHAUL_CATALOG_PORT: 8470
      CLUBHAUL_CATALOG_URL: http://127.0.0.1:8470

  resolver:
    <<: *service
    command: [serve, resolver]
    environment:
      <<: *settings
      CLUBHAUL_HEALTH_ADDRESS: 127.0.0.1:8473

  unpacker:
    <<: *service
    command: [serve, unpacker]
    environment:
      <<: [*settings, *sources]
      CLUBHAUL_HEALTH_ADDRESS: 127.0.0.1:8474
      CLUBHAUL_CONTENT_ADDRESS: 0.0.0.0:8471
      CLUBHAUL_CONTENT_URL: http://127.0.0.1:8471

  applier:
    <<: *service
    command: [serve, applier]
    environment:
      <<: *settings
      CLUBHAUL_HEALTH_ADDRESS: 127.0.0.1:8475

configs:
  nats:
    content: |
      http: 8222
      jetstream { store_dir: "/data", sync_interval: always }
  namespace:
    content: |
      apiVersion: v1
      kind: Namespace
      metadata: {name: clubhaul-system}
      ---
      apiVersion: v1
      kind: Namespace
      metadata: {name: clubhaul-system-private}
  mirrors:
    content: |
      mirrors:
        registry.example: {endpoint: ["http://registry:5000"]}

volumes:
  kubeconfig:
  kubernetes:
  nats:
  registry:
