# An example configuration. docs/configuration.md describes every key.
#
#   export CF_PASSWORD=... K8S_TOKEN=... SQL_EU_PASSWORD=... CACHE_PASSWORD=...
#   osbproxy check --offline --config deploy/osbproxy.example.yaml
#
# Files are named relative to this one.

brokers:
  # One broker over two regions. Platforms register https://PROXY/sql.
  - name: sql
    path: /sql

    # Who may call. To rotate a password, list the user twice for a while.
    platforms:
      - username: cf
        password: "${CF_PASSWORD}"
      - token: "${K8S_TOKEN}"

    # A new instance goes to the upstream with the most terms that all hold.
    # If that one is down, the request is refused with 503 and goes nowhere else.
    upstreams:
      - name: eu
        url: https://sql-eu.example.com
        username: admin
        password: "${SQL_EU_PASSWORD}"
        timeout: 55s
        # ca_file: tls/ca.pem
        # cert_file: tls/client.pem
        # key_file: tls/client-key.pem
        # proxy_url: http://egress.example.com:3128
        match:
          - path: parameters.region
            operator: In
            values: [eu-west-1, eu-central-1]

      # With no terms, this one takes the rest.
      - name: rest
        url: https://sql.example.com
        username: admin
        password_file: example/sql-password
        # Instances older than the proxy belong here, unless found elsewhere.
        adopts: true

    # These are the defaults.
    policy:
      mode: enforce           # enforce | observe
      send: changed           # changed | all | merged
      always_send: []         # keys, or paths such as data.requestedOperation
      empty_update: forward   # forward | skip
      convert: true
      validation: strict      # strict | warn | ignore
      undeclared_keys: warn   # strict | warn | ignore
      aliases:
        enabled: true
        missing: create       # create | reject
        scope: instance       # instance | space
        auto: false
        name_key: alias
        id_key: keyID

    # Every entry that matches a plan applies, and later ones win.
    plans:
      - service: postgres
        # The broker publishes no update schema, so say what can change.
        updatable: [storage_gb, backups]
        values_files: [example/postgres-values.yaml]

      - service: postgres
        plan: large
        policy:
          # An action: it must arrive each time that it is asked for.
          always_send: [reboot]
        schemas:
          update: example/postgres-large-update.yaml
        values:
          storage_gb: 500

  # The least that a broker needs, at /cache. Platforms call it with the
  # upstream's own credentials, so only the registered URL changes.
  - name: cache
    upstreams:
      - name: main
        url: https://cache.example.com
        username: admin
        password: "${CACHE_PASSWORD}"
    policy:
      # Record what would be done, and change nothing yet.
      mode: observe

# To drop a broker or an upstream that still has instances, confirm it:
# removed: [queue, sql/us]
