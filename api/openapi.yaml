openapi: 3.0.3
info:
  title: osbproxy admin API
  version: "1"
  description: |
    What the proxy holds, and why it did what it did.

    A viewer's token reads. The admin token also changes, previews, and sees
    parameter values with `reveal=true`; each such request is logged. No route
    shows a credential's secret. Later releases add fields and remove none.
  license: {name: Apache-2.0, url: "https://www.apache.org/licenses/LICENSE-2.0"}
servers:
  - url: /api/v1
security:
  - token: []
paths:
  /brokers:
    get:
      operationId: listBrokers
      summary: List the brokers, in the order of the configuration
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {$ref: "#/components/responses/Brokers"}
        default: {$ref: "#/components/responses/Problem"}
  /brokers/{broker}:
    parameters:
      - $ref: "#/components/parameters/broker"
    get:
      operationId: getBroker
      summary: Show a broker's upstreams, conditions and plans, as this replica sees them
      responses:
        "200": {$ref: "#/components/responses/Broker"}
        default: {$ref: "#/components/responses/Problem"}
  /brokers/{broker}/report:
    parameters:
      - $ref: "#/components/parameters/broker"
    get:
      operationId: getReport
      summary: Count the decisions and refusals of the newest 100,000 updates, per plan and key
      responses:
        "200": {$ref: "#/components/responses/Report"}
        default: {$ref: "#/components/responses/Problem"}
  /brokers/{broker}/route:
    parameters:
      - $ref: "#/components/parameters/broker"
    post:
      operationId: route
      summary: Say which upstream a provision would go to, and why each other lost
      requestBody:
        required: true
        content:
          application/json:
            schema:
              description: The body of an OSB provision.
              type: object
              required: [service_id, plan_id]
              properties:
                service_id: {type: string}
                plan_id: {type: string}
      responses:
        "200": {$ref: "#/components/responses/Route"}
        default: {$ref: "#/components/responses/Problem"}
  /instances:
    get:
      operationId: listInstances
      summary: List instances, newest first
      parameters:
        - $ref: "#/components/parameters/brokerFilter"
        - $ref: "#/components/parameters/upstream"
        - $ref: "#/components/parameters/plan"
        - {name: state, in: query, schema: {$ref: "#/components/schemas/InstanceState"}}
        - $ref: "#/components/parameters/drift"
        - name: q
          in: query
          description: The beginning of an ID or name; among the newest 50,000 instances, any part of one, in any ASCII case.
          schema: {type: string}
        - $ref: "#/components/parameters/reveal"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {$ref: "#/components/responses/Instances"}
        default: {$ref: "#/components/responses/Problem"}
  /credentials:
    get:
      operationId: listCredentials
      summary: List shared credentials, newest first
      parameters:
        - $ref: "#/components/parameters/brokerFilter"
        - $ref: "#/components/parameters/upstream"
        - $ref: "#/components/parameters/plan"
        - $ref: "#/components/parameters/credentialState"
        - $ref: "#/components/parameters/drift"
        - $ref: "#/components/parameters/credentialSearch"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {$ref: "#/components/responses/Credentials"}
        default: {$ref: "#/components/responses/Problem"}
  /brokers/{broker}/instances/{id}:
    parameters:
      - $ref: "#/components/parameters/broker"
      - $ref: "#/components/parameters/id"
    get:
      operationId: getInstance
      summary: Show an instance
      parameters:
        - $ref: "#/components/parameters/reveal"
      responses:
        "200": {$ref: "#/components/responses/Instance"}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: importInstance
      summary: Import an instance that exists at an upstream (admin)
      description: |
        Answers 201 for an instance that is new to the proxy, else 200. It never
        overwrites a value once a provision or update has passed through the
        proxy. Answers 409 if the instance is placed at another upstream, or an
        operation is in progress.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [service_id, plan_id]
              properties:
                upstream: {type: string, description: Needed where the broker has several.}
                service_id: {type: string}
                plan_id: {type: string}
                parameters: {type: object, nullable: true, description: The values that the upstream holds now.}
                context: {type: object, nullable: true}
      responses:
        "200": {$ref: "#/components/responses/Instance"}
        "201": {$ref: "#/components/responses/Instance"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: forgetInstance
      summary: Forget an instance and its history, sending nothing upstream (admin)
      description: Answers 409 while the instance has shared credentials.
      responses:
        "204": {description: The instance is forgotten.}
        default: {$ref: "#/components/responses/Problem"}
  /brokers/{broker}/instances/{id}/operations:
    parameters:
      - $ref: "#/components/parameters/broker"
      - $ref: "#/components/parameters/id"
    get:
      operationId: listOperations
      summary: List an instance's history, newest first
      parameters:
        - {name: kind, in: query, schema: {$ref: "#/components/schemas/OperationKind"}}
        - $ref: "#/components/parameters/reveal"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {$ref: "#/components/responses/Operations"}
        default: {$ref: "#/components/responses/Problem"}
  /brokers/{broker}/instances/{id}/preview:
    parameters:
      - $ref: "#/components/parameters/broker"
      - $ref: "#/components/parameters/id"
    post:
      operationId: preview
      summary: Say what enforce would make of an update, changing nothing (admin)
      parameters:
        - $ref: "#/components/parameters/reveal"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              description: The body of an OSB update.
              type: object
              properties:
                plan_id: {type: string}
                parameters: {type: object, nullable: true}
      responses:
        "200": {$ref: "#/components/responses/Preview"}
        default: {$ref: "#/components/responses/Problem"}
  /brokers/{broker}/instances/{id}/resync:
    parameters:
      - $ref: "#/components/parameters/broker"
      - $ref: "#/components/parameters/id"
    post:
      operationId: resync
      summary: Make every key uncertain, and give up a stuck operation (admin)
      responses:
        "200": {$ref: "#/components/responses/Instance"}
        default: {$ref: "#/components/responses/Problem"}
  /brokers/{broker}/instances/{id}/credentials:
    parameters:
      - $ref: "#/components/parameters/broker"
      - $ref: "#/components/parameters/id"
    get:
      operationId: listInstanceCredentials
      summary: List an instance's shared credentials, newest first
      parameters:
        - $ref: "#/components/parameters/credentialState"
        - $ref: "#/components/parameters/credentialSearch"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {$ref: "#/components/responses/Credentials"}
        default: {$ref: "#/components/responses/Problem"}
  /brokers/{broker}/instances/{id}/bindings:
    parameters:
      - $ref: "#/components/parameters/broker"
      - $ref: "#/components/parameters/id"
    get:
      operationId: listBindings
      summary: List an instance's bindings on shared credentials, newest first
      parameters:
        - {name: credential_id, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200": {$ref: "#/components/responses/Bindings"}
        default: {$ref: "#/components/responses/Problem"}
  /brokers/{broker}/instances/{id}/credentials/{credential}:
    parameters:
      - $ref: "#/components/parameters/broker"
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/credential"
    put:
      operationId: nameCredential
      summary: Name a binding that exists at the upstream, so that new bindings can share it (admin)
      description: The binding's owner becomes the credential's first binding. Answers 200 if it has that name already.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties:
                name: {type: string, minLength: 1, maxLength: 255}
                response: {type: object, description: "The broker's answer to the bind, where a GET doesn't give it."}
                parameters: {type: object, nullable: true, description: "What the binding was made with, where a GET doesn't show it."}
                scope: {type: string, description: "Under `scope: space`, a space's GUID or CLUSTER_ID/NAMESPACE. The default is the instance's own."}
                service_id: {type: string, description: For an instance that the proxy doesn't know yet.}
                plan_id: {type: string, description: For an instance that the proxy doesn't know yet.}
      responses:
        "200": {$ref: "#/components/responses/Credential"}
        "201": {$ref: "#/components/responses/Credential"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: revokeCredential
      summary: Revoke a credential now (admin)
      description: Answers 409 while it has bindings, unless `force=true`.
      parameters:
        - {name: force, in: query, schema: {type: boolean, default: false}}
      responses:
        "202": {description: "The credential is orphaned, and is unbound in the background until the upstream confirms."}
        "204": {description: The upstream has confirmed.}
        default: {$ref: "#/components/responses/Problem"}
  /brokers/{broker}/instances/{id}/credentials/{credential}/retire:
    parameters:
      - $ref: "#/components/parameters/broker"
      - $ref: "#/components/parameters/id"
      - $ref: "#/components/parameters/credential"
    post:
      operationId: retireCredential
      summary: Keep a credential for its bindings, and have the next bind of its name make a fresh one (admin)
      responses:
        "200": {$ref: "#/components/responses/Credential"}
        default: {$ref: "#/components/responses/Problem"}
  /config:
    get:
      operationId: getConfig
      summary: Show this replica's configuration, without secrets
      responses:
        "200": {$ref: "#/components/responses/Config"}
        default: {$ref: "#/components/responses/Problem"}
  /config/reload:
    post:
      operationId: reloadConfig
      summary: Have this replica read its configuration again (admin)
      description: Answers 422 with `faults` if it is refused; the last good one then keeps serving.
      responses:
        "200": {$ref: "#/components/responses/Config"}
        default: {$ref: "#/components/responses/Problem"}
  /openapi.yaml:
    get:
      operationId: getOpenAPI
      summary: Get this document
      security: []
      responses:
        "200":
          description: This document.
          content:
            application/yaml:
              schema: {type: object}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: The admin token or the viewer token.}
  parameters:
    broker: {name: broker, in: path, required: true, schema: {type: string}}
    id: {name: id, in: path, required: true, description: The instance's ID., schema: {type: string}}
    credential: {name: credential, in: path, required: true, description: The binding's ID at the upstream., schema: {type: string}}
    brokerFilter: {name: broker, in: query, schema: {type: string}}
    upstream: {name: upstream, in: query, schema: {type: string}}
    plan: {name: plan, in: query, description: A plan's name or ID., schema: {type: string}}
    drift: {name: drift, in: query, description: Whether the instance has a withheld value., schema: {type: boolean}}
    credentialState: {name: state, in: query, schema: {$ref: "#/components/schemas/CredentialState"}}
    credentialSearch: {name: q, in: query, description: "Any part of the credential's ID or name, or of its instance's ID.", schema: {type: string}}
    reveal: {name: reveal, in: query, description: Show parameter values. Needs the admin token., schema: {type: boolean, default: false}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
    cursor: {name: cursor, in: query, description: The `next` of the previous page., schema: {type: string}}
  responses:
    Problem:
      description: An error, as in RFC 9457. 401 is a wrong or missing token, and 403 a viewer who reveals or changes.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    Broker:
      description: A broker.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Broker"}
    Instance:
      description: An instance.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Instance"}
    Credential:
      description: A shared credential.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Credential"}
    Report:
      description: The counts.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Report"}
    Route:
      description: The choice.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Route"}
    Preview:
      description: What would happen.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Preview"}
    Config:
      description: The configuration in use.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Config"}
    Brokers:
      description: A page of brokers.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [items, next]
            properties:
              items: {type: array, items: {$ref: "#/components/schemas/Broker"}}
              next: {$ref: "#/components/schemas/Next"}
    Instances:
      description: A page of instances.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [items, next]
            properties:
              items: {type: array, items: {$ref: "#/components/schemas/Instance"}}
              next: {$ref: "#/components/schemas/Next"}
    Operations:
      description: A page of operations.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [items, next]
            properties:
              items: {type: array, items: {$ref: "#/components/schemas/Operation"}}
              next: {$ref: "#/components/schemas/Next"}
    Credentials:
      description: A page of credentials.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [items, next]
            properties:
              items: {type: array, items: {$ref: "#/components/schemas/Credential"}}
              next: {$ref: "#/components/schemas/Next"}
    Bindings:
      description: A page of bindings.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [items, next]
            properties:
              items: {type: array, items: {$ref: "#/components/schemas/Binding"}}
              next: {$ref: "#/components/schemas/Next"}
  schemas:
    Next: {type: string, description: "The cursor of the following page, or empty on the last."}
    Time: {type: string, format: date-time}
    Texts: {type: array, items: {type: string}}
    Value: {nullable: true, description: Any JSON value. Only on reveal.}
    Values: {type: object, description: "Parameters. Only on reveal, and only until the instance is gone."}
    InstanceState: {type: string, enum: [provisioning, ready, updating, deprovisioning, unknown, gone]}
    CredentialState: {type: string, enum: [creating, live, retired, revoking, orphaned]}
    OperationKind: {type: string, enum: [provision, update, deprovision, bind, unbind]}
    Validation: {type: string, enum: [passed, failed, ignored, no_schema, unusable_schema]}
    Decisions:
      description: By key, or by path for a member withheld inside one.
      type: object
      additionalProperties: {type: string, enum: [unchanged, withheld, changed, uncertain, always, required]}
    Problem:
      type: object
      additionalProperties: false
      required: [type, title, status, detail]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
        faults: {type: array, items: {$ref: "#/components/schemas/Fault"}}
    Fault:
      type: object
      additionalProperties: false
      required: [file, line, message]
      properties:
        file: {type: string}
        line: {type: integer, description: "0 for a fault of the whole file."}
        message: {type: string}
    Condition:
      description: Ready is always there; each other type only while it is true.
      type: object
      additionalProperties: false
      required: [type, status, reason, message, since]
      properties:
        type: {type: string, enum: [Ready, CatalogStale, CatalogConflict, PlanNotFound, UnusableSchema, AliasKeyConflict, ResetsOmittedKeys]}
        status: {type: string, enum: ["True", "False"]}
        reason: {type: string}
        message: {type: string}
        since: {$ref: "#/components/schemas/Time"}
        upstream: {type: string}
    Broker:
      type: object
      additionalProperties: false
      required: [name, path, ready, upstreams, conditions, plans]
      properties:
        name: {type: string}
        path: {type: string}
        ready: {type: boolean}
        upstreams: {type: array, items: {$ref: "#/components/schemas/Upstream"}}
        conditions: {type: array, items: {$ref: "#/components/schemas/Condition"}}
        plans: {type: array, items: {$ref: "#/components/schemas/Plan"}}
    Upstream:
      type: object
      additionalProperties: false
      required: [name, ready, paused, adopts, conditions]
      properties:
        name: {type: string}
        ready: {type: boolean}
        paused: {type: boolean}
        adopts: {type: boolean}
        catalog_fetched_at: {$ref: "#/components/schemas/Time"}
        conditions: {type: array, items: {$ref: "#/components/schemas/Condition"}}
    Plan:
      description: A plan, as the first upstream that has it describes it.
      type: object
      additionalProperties: false
      required: [id, name, service_id, service_name, upstreams, delisted, all_updatable, updatable, fixed, policy]
      properties:
        id: {type: string}
        name: {type: string}
        service_id: {type: string}
        service_name: {type: string}
        upstreams: {$ref: "#/components/schemas/Texts"}
        delisted: {type: boolean}
        all_updatable: {type: boolean, description: "No schema limits what an update may carry."}
        updatable: {$ref: "#/components/schemas/Texts"}
        fixed: {$ref: "#/components/schemas/Texts"}
        policy: {$ref: "#/components/schemas/Policy"}
    Policy:
      type: object
      additionalProperties: false
      properties:
        mode: {type: string, enum: [enforce, observe]}
        send: {type: string, enum: [changed, all, merged]}
        always_send: {$ref: "#/components/schemas/Texts"}
        empty_update: {type: string, enum: [forward, skip]}
        convert: {type: boolean}
        validation: {type: string, enum: [strict, warn, ignore]}
        undeclared_keys: {type: string, enum: [strict, warn, ignore]}
        aliases: {$ref: "#/components/schemas/Aliases"}
    Aliases:
      type: object
      additionalProperties: false
      properties:
        enabled: {type: boolean}
        missing: {type: string, enum: [create, reject]}
        scope: {type: string, enum: [instance, space]}
        auto: {type: boolean}
        name_key: {type: string}
        id_key: {type: string}
    Instance:
      type: object
      additionalProperties: false
      required: [broker, id, upstream, service_id, plan_id, state, adopted, drift, parameters, withheld, created_at]
      properties:
        broker: {type: string}
        id: {type: string}
        name: {type: string, description: "The instance_name of the platform's context."}
        upstream: {type: string}
        service_id: {type: string}
        plan_id: {type: string, description: "The last confirmed plan."}
        plan_name: {type: string}
        state: {$ref: "#/components/schemas/InstanceState"}
        adopted: {type: boolean, description: "The proxy did not see the provision."}
        drift: {type: boolean}
        parameters: {type: object, additionalProperties: {$ref: "#/components/schemas/Parameter"}}
        withheld: {type: object, additionalProperties: {$ref: "#/components/schemas/Withheld"}}
        created_at: {$ref: "#/components/schemas/Time"}
    Parameter:
      description: "`value` is the last confirmed value, and `pending` the one under way."
      type: object
      additionalProperties: false
      required: [status]
      properties:
        status: {type: string, enum: [applied, uncertain, pending]}
        value: {$ref: "#/components/schemas/Value"}
        pending: {$ref: "#/components/schemas/Value"}
    Withheld:
      description: A value that the platform asked for and the broker never got.
      type: object
      additionalProperties: false
      properties:
        value: {$ref: "#/components/schemas/Value"}
    Preview:
      type: object
      additionalProperties: false
      required: [decisions, warnings, errors]
      properties:
        decisions: {$ref: "#/components/schemas/Decisions"}
        validation: {$ref: "#/components/schemas/Validation"}
        warnings: {$ref: "#/components/schemas/Texts"}
        errors: {$ref: "#/components/schemas/Texts"}
        forwarded: {$ref: "#/components/schemas/Values"}
    Operation:
      type: object
      additionalProperties: false
      required: [id, kind, state, observed, decisions, warnings, errors, caller, request_identity, started_at]
      properties:
        id: {type: string}
        kind: {$ref: "#/components/schemas/OperationKind"}
        state: {type: string, enum: [sending, pending, succeeded, failed, refused, uncertain, skipped], description: "refused is the proxy's refusal, and failed the upstream's."}
        plan_id: {type: string}
        binding_id: {type: string}
        credential_id: {type: string}
        observed: {type: boolean, description: "The request went as it was; decisions and errors say what enforce would have done."}
        decisions: {$ref: "#/components/schemas/Decisions"}
        validation: {$ref: "#/components/schemas/Validation"}
        warnings: {$ref: "#/components/schemas/Texts"}
        errors: {$ref: "#/components/schemas/Texts"}
        forwarded: {$ref: "#/components/schemas/Values"}
        requested: {$ref: "#/components/schemas/Values"}
        upstream_status: {type: integer}
        reason: {type: string, description: "Why the operation did not succeed, where the status does not say."}
        caller: {type: string, description: "The platform's username, or the number of its token in the configuration."}
        originating_identity: {type: string, description: "With its value decoded."}
        request_identity: {type: string, description: "The platform's request identity, or else the ID in the proxy's log."}
        started_at: {$ref: "#/components/schemas/Time"}
        ended_at: {$ref: "#/components/schemas/Time"}
    Credential:
      type: object
      additionalProperties: false
      required: [broker, instance_id, id, name, state, bindings, imported, pinned, created_at]
      properties:
        broker: {type: string}
        instance_id: {type: string}
        id: {type: string}
        name: {type: string, description: "Empty for one that is shared automatically."}
        scope: {type: string}
        state: {$ref: "#/components/schemas/CredentialState"}
        bindings: {type: integer}
        imported: {type: boolean, description: "The operator named it."}
        pinned: {type: boolean, description: "Only the operator may revoke it, since the database was restored."}
        created_at: {$ref: "#/components/schemas/Time"}
    Binding:
      type: object
      additionalProperties: false
      required: [id, credential_id, created_at]
      properties:
        id: {type: string}
        credential_id: {type: string}
        created_at: {$ref: "#/components/schemas/Time"}
    Report:
      type: object
      additionalProperties: false
      required: [updates, plans]
      properties:
        updates: {type: integer}
        since: {$ref: "#/components/schemas/Time"}
        plans: {type: array, items: {$ref: "#/components/schemas/PlanReport"}}
    PlanReport:
      type: object
      additionalProperties: false
      required: [plan_id, updates, observed, refusals, keys]
      properties:
        plan_id: {type: string}
        plan_name: {type: string}
        updates: {type: integer}
        observed: {type: integer, description: "Updates under mode: observe."}
        refusals: {type: integer, description: "Also those that observe only noted."}
        keys: {type: object, additionalProperties: {$ref: "#/components/schemas/KeyReport"}}
    KeyReport:
      type: object
      additionalProperties: false
      required: [decisions, refusals]
      properties:
        decisions: {type: object, additionalProperties: {type: integer}}
        refusals: {type: integer}
    Route:
      type: object
      additionalProperties: false
      required: [upstream, candidates]
      properties:
        upstream: {type: string, description: "Empty where there is none; error then says why."}
        error: {type: string}
        candidates: {type: array, items: {$ref: "#/components/schemas/Candidate"}}
    Candidate:
      type: object
      additionalProperties: false
      required: [upstream, selected, reason]
      properties:
        upstream: {type: string}
        selected: {type: boolean}
        reason: {type: string}
    Config:
      type: object
      additionalProperties: false
      required: [hash, loaded_at, brokers]
      properties:
        hash: {type: string, description: "Secrets do not enter it."}
        file: {type: string}
        loaded_at: {$ref: "#/components/schemas/Time"}
        faults: {type: array, items: {$ref: "#/components/schemas/Fault"}, description: "Why the last reload was refused, if it was."}
        brokers: {type: array, items: {type: object}, description: "In the words of the configuration file, with defaults filled in."}
        removed: {$ref: "#/components/schemas/Texts"}
