# What an update of the large plan may hold.
$schema: http://json-schema.org/draft-07/schema#
type: object
additionalProperties: false
properties:
  storage_gb: {type: integer, minimum: 100, maximum: 4096}
  backups:
    type: object
    properties:
      enabled: {type: boolean}
      keep_days: {type: integer, minimum: 1}
  reboot: {type: boolean}
