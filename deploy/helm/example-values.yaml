# A starting point for your own values. osbproxy/values.yaml has all the others.
config:
  brokers:
    - name: sql
      upstreams:
        - name: main
          url: https://sql.example.com
          username: admin
          # A key of the Secret named osbproxy.
          password_file: ../secrets/sql-password
