# One broker at /, which platforms call with the upstream's own credentials.
brokers:
  - name: default
    path: /
    upstreams:
      - name: default
        url: "${BROKER_URL}"
        username: "${BROKER_USERNAME}"
        password: "${BROKER_PASSWORD}"
