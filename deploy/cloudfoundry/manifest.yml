# Pushes this folder, with a Linux osbproxy binary put beside osbproxy.yaml; see docs/deploy.md.
applications:
  - name: osbproxy
    instances: 3
    memory: 512M
    buildpacks: [binary_buildpack]
    # An app has one port. Cloud Foundry kills it 10 seconds after SIGTERM.
    command: ./osbproxy serve --config=osbproxy.yaml --listen=:$PORT --admin-listen=:$PORT --shutdown-timeout=8s --log-format=json
    # There is no readiness check: with the database down it would drop the route,
    # and platforms would get the router's 404 in place of the proxy's 503.
    health-check-type: http
    health-check-http-endpoint: /healthz
    timeout: 180
    services: [osbproxy-db]
    env:
      OSBPROXY_ENCRYPTION_KEY: ((encryption_key))
      OSBPROXY_ADMIN_TOKEN: ((admin_token))
      OSBPROXY_VIEWER_TOKEN: ((viewer_token))
      BROKER_URL: ((broker_url))
      BROKER_USERNAME: ((broker_username))
      BROKER_PASSWORD: ((broker_password))
