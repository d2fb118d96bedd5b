# Defaults for new instances. A user's own parameters win.
storage_gb: 20
version: "16.4"
backups:
  enabled: true
  keep_days: 7
extensions:
  - pg_stat_statements
