openapi: 3.0.3
info:
  title: faultproxy
  version: '1'
  description: Links, faults, scopes and the journal. Toxiproxy's routes are served beside these, and are not described here.
security: [{}, {bearer: []}, {basic: []}]
paths:
  /healthz:
    get:
      summary: Show that the server is up; needs no token
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, required: [status], properties: {status: {type: string}}}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /metrics:
    get:
      summary: Read Prometheus metrics
      responses:
        '200': {description: OK, content: {text/plain: {schema: {type: string}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/openapi.yaml:
    get:
      summary: Read this file
      responses:
        '200': {description: OK, content: {application/yaml: {schema: {type: string}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /:
    get:
      summary: The live page. Without the token it comes with 401, and asks for it
      responses:
        '200': {description: OK, content: {text/html: {schema: {type: string}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/kinds:
    get:
      summary: List the kinds of fault, with their settings
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Kind'}}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/ca.pem:
    get:
      summary: Read the certificate of the throwaway CA with which links end TLS
      responses:
        '200': {description: OK, content: {application/x-pem-file: {schema: {type: string}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/links:
    get:
      summary: List the links by name
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Link'}}}}}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      summary: Open a link
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewLink'}}}}
      responses:
        '201': {description: Created, content: {application/json: {schema: {$ref: '#/components/schemas/Link'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/links/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      summary: Show a link
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Link'}}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: Close a link, and end its faults
      responses:
        '204': {description: Removed}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/faults:
    get:
      summary: List the faults, oldest first
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/PlacedFault'}}}}}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      summary: Inject all of these faults, or none
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Faults'}}}}
      responses:
        '201': {description: Created, content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/PlacedFault'}}}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: End one link's faults, or else every fault and scope
      parameters: [{$ref: '#/components/parameters/link'}]
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/PlacedFault'}}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/faults/{id}:
    parameters: [{name: id, in: path, required: true, schema: {type: string}}]
    get:
      summary: Show a fault
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/PlacedFault'}}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: End a fault
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/PlacedFault'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/scopes:
    get:
      summary: List the scopes by name
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Scope'}}}}}
        default: {$ref: '#/components/responses/Refusal'}
    post:
      summary: Open a scope with all of its faults, or not at all
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/NewScope'}}}}
      responses:
        '201': {description: Created, content: {application/json: {schema: {$ref: '#/components/schemas/Scope'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/scopes/{scope}:
    parameters: [{name: scope, in: path, required: true, schema: {type: string}}]
    get:
      summary: Show a scope
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Scope'}}}}
        default: {$ref: '#/components/responses/Refusal'}
    delete:
      summary: End a scope and its faults
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Scope'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/scopes/{scope}/renew:
    parameters: [{name: scope, in: path, required: true, schema: {type: string}}]
    post:
      summary: Start a scope's ttl again
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Scope'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/scopes/{scope}/faults:
    parameters: [{name: scope, in: path, required: true, schema: {type: string}}]
    post:
      summary: Add all of these faults to a scope, or none
      requestBody: {required: true, content: {application/json: {schema: {$ref: '#/components/schemas/Faults'}}}}
      responses:
        '201': {description: Created, content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/PlacedFault'}}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/profiles:
    get:
      summary: List the profiles, with credentials masked
      responses:
        '200': {description: OK, content: {application/json: {schema: {type: object, additionalProperties: {type: array, items: {$ref: '#/components/schemas/Fault'}}}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/topology:
    get:
      summary: Describe what the server has booted
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Topology'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/journal:
    get:
      summary: Read the journal, oldest first
      parameters: [{$ref: '#/components/parameters/link'}, {$ref: '#/components/parameters/scope'}, {$ref: '#/components/parameters/after'}, {$ref: '#/components/parameters/again'}, {$ref: '#/components/parameters/events_after'}, {$ref: '#/components/parameters/limit'}, {$ref: '#/components/parameters/failed'}, {$ref: '#/components/parameters/text'}]
      responses:
        '200': {description: OK, content: {application/json: {schema: {$ref: '#/components/schemas/Page'}}}}
        default: {$ref: '#/components/responses/Refusal'}
  /v1/journal/stream:
    get:
      summary: Follow the journal, by default from now; each event's data is a Page
      parameters: [{$ref: '#/components/parameters/link'}, {$ref: '#/components/parameters/scope'}, {$ref: '#/components/parameters/after'}]
      responses:
        '200': {description: OK, content: {text/event-stream: {schema: {type: string}}}}
        default: {$ref: '#/components/responses/Refusal'}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    basic: {type: http, scheme: basic, description: The token is the password.}
  parameters:
    link: {name: link, in: query, description: Only this link, schema: {type: string}}
    scope: {name: scope, in: query, description: Only what this scope sees, schema: {type: string}}
    after: {name: after, in: query, description: Only entries that began after this mark, schema: {type: integer, minimum: 0}}
    limit: {name: limit, in: query, description: Only the newest so many; 0 is all, schema: {type: integer, minimum: 0, default: 1000}}
    events_after: {name: events_after, in: query, description: "Only events after this mark", schema: {type: integer}}
    again: {name: again, in: query, description: "Also these entries from before `after`: their seq, in order, with commas between", schema: {type: string}}
    failed: {name: failed, in: query, description: Only what failed or met a fault, schema: {type: boolean}}
    text: {name: text, in: query, description: "Only entries whose call, outcome or faults hold this, in any case", schema: {type: string}}
  responses:
    Refusal:
      description: 400 invalid, 401 no token, 403 another origin or host, 404 unknown, 409 name taken, 413 or 429 over a limit, 500 a failed bind
      content: {application/json: {schema: {$ref: '#/components/schemas/Error'}}}
  schemas:
    Kind:
      type: object
      required: [name, doc, on_requests, counts, protocols, settings]
      properties:
        name: {type: string}
        doc: {type: string}
        on_requests: {type: boolean, description: It takes a match}
        counts: {type: boolean, description: "It takes first, after, every and probability"}
        protocols: {type: array, items: {type: string}}
        settings: {type: array, items: {$ref: '#/components/schemas/Setting'}}
    Setting:
      type: object
      required: [key, doc, form, example, required]
      properties:
        key: {type: string}
        doc: {type: string}
        form: {type: string, description: "text, list or map"}
        example: {type: string, description: "A value to start from, or empty"}
        required: {type: boolean}
    Error:
      type: object
      required: [error, status]
      properties:
        error: {type: string}
        status: {type: integer}
    NewLink:
      type: object
      required: [name]
      properties:
        name: {type: string}
        upstream: {type: string, description: "host:port for plain TCP, or a URL"}
        stub: {type: object, description: "In place of an upstream, routes and their replies"}
        capture: {type: string, description: "On a server that captures or has a forward proxy: the destinations that this link is for"}
        listen: {type: string, description: "The default is a free port on the API's host"}
        rewrite: {type: object, description: "host, keep_host, forwarded and headers"}
        tls: {description: "End the clients' TLS: true or false. The API reads no file, so the certificate is a throwaway one"}
        upstream_tls: {description: "true, or an object with server_name and insecure"}
    Link:
      type: object
      required: [name, listen, url, upstream, protocol, enabled, open_connections, connections, bytes_from_client, bytes_to_upstream, bytes_from_upstream, bytes_to_client, bytes_unparsed, hits, requests, errors, seconds]
      properties:
        name: {type: string}
        listen: {type: string}
        url: {type: string}
        upstream: {type: string, description: "Empty for a stub"}
        protocol: {type: string}
        trust: {type: string, description: "The PEM certificates that a client must trust, if the link ends TLS"}
        enabled: {type: boolean}
        captured:
          type: object
          description: Present if programs are brought to the link, which then has no address
          properties:
            to: {type: string, description: "The destination that was last asked for"}
            outside: {type: boolean, description: "It is beyond loopback, and nothing has been put in its place"}
            played_back: {type: boolean}
            looked_up: {type: boolean}
            unopened: {type: string, description: "Why its TLS cannot be opened"}
            undecided: {type: boolean, description: "A handshake is under way that will show whether it can be"}
            missed: {type: integer, description: "Calls that a recording had no answer to"}
            last_miss: {type: string}
        open_connections: {type: integer}
        connections: {type: integer}
        bytes_from_client: {type: integer}
        bytes_to_upstream: {type: integer}
        bytes_from_upstream: {type: integer}
        bytes_to_client: {type: integer}
        bytes_held: {type: integer, description: "Sent by clients, and kept from the upstream by a connection fault"}
        refusing: {type: string, description: "Why a new connection would fail now: disabled, down, unreachable, or upstream if the last dial failed"}
        bytes_unparsed: {type: integer, description: "Sent by clients, and not of the link's protocol"}
        hits: {type: object, additionalProperties: {type: integer}, description: "By kind, for every fault that the link has had"}
        requests: {type: integer}
        errors: {type: integer, description: "Replies of 4xx or 5xx, and exchanges that did not finish"}
        seconds: {type: number, description: "The sum of the requests' times"}
    Fault:
      type: object
      description: A link, one kind, and optionally a match and triggers, as docs/faults.md describes them
      required: [link]
      properties: {link: {type: string}}
      additionalProperties: {}
      example: {link: cp, match: GET /registry/*/peers, status: 404, first: 2}
    Faults:
      description: A fault, a profile's name, or a list of either
      oneOf:
        - {$ref: '#/components/schemas/Fault'}
        - {type: string}
        - {type: array, items: {oneOf: [{$ref: '#/components/schemas/Fault'}, {type: string}]}}
    PlacedFault:
      type: object
      required: [id, fault, hits, since]
      properties:
        id: {type: string}
        fault: {$ref: '#/components/schemas/Fault'}
        scope: {type: string}
        hits: {type: integer}
        since: {type: string, format: date-time}
        expires: {type: string, format: date-time}
        may_be_met: {type: boolean, description: "Of down and unreachable: a client may have met it in a way that is not among the hits"}
        expired: {type: boolean, description: "Its time is up, and its scope keeps its count"}
    NewScope:
      type: object
      properties:
        digests: {type: array, items: {type: object}, description: "Each is a link, a JSONPath as path, and a key: the journal gets a keyed sum of that part of each request's body"}
        name: {type: string, description: "The default is random"}
        baggage: {type: boolean, description: "Only requests whose baggage header has faultproxy=NAME"}
        ttl: {type: string, description: "Such as 5m; the default is 30s, and the limit 7 days"}
        faults: {$ref: '#/components/schemas/Faults'}
    Scope:
      type: object
      required: [name, baggage, expires, mark, faults]
      properties:
        name: {type: string}
        baggage: {type: boolean}
        expires: {type: string, format: date-time}
        mark: {type: integer, description: "The journal's position when the scope began"}
        faults: {type: array, items: {$ref: '#/components/schemas/PlacedFault'}}
    Topology:
      type: object
      required: [services, uses, seeded, values]
      properties:
        services: {type: array, items: {$ref: '#/components/schemas/Service'}}
        uses: {type: object, additionalProperties: {type: array, items: {type: string}}, description: "For each link and service, those whose address it was given"}
        seeded: {type: boolean, description: "Whether a setup has run"}
        values: {type: object, description: "What the setup saved, apart from credentials"}
    Service:
      type: object
      required: [name, addr, running]
      properties:
        name: {type: string}
        addr: {type: string}
        running: {type: boolean}
    Page:
      type: object
      required: [entries, mark]
      properties:
        time: {type: string, description: "When it was read, by the server's clock"}
        entries: {type: array, items: {$ref: '#/components/schemas/Entry'}}
        mark: {type: integer, description: "Pass it as after, to get what follows"}
        dropped: {type: array, items: {type: string}, description: "Links that have lost entries which the query asked for"}
        events: {type: array, items: {$ref: '#/components/schemas/Event'}}
        event_mark: {type: integer, description: "Pass it as events_after"}
    Event:
      type: object
      description: A fault's start, change or end
      required: [seq, time, event, link, id, fault, hits]
      properties:
        seq: {type: integer}
        time: {type: string}
        event: {type: string, description: "started, changed or ended"}
        detail: {type: string, description: "Such as cleared, expired, on or off"}
        link: {type: string}
        id: {type: string}
        fault: {type: string}
        scope: {type: string}
        expires: {type: string, description: "Unless its scope is renewed"}
        hits: {type: integer}
    Entry:
      type: object
      required: [seq, link, conn, start, seconds, forwarded, bytes_up, bytes_down]
      properties:
        seq: {type: integer}
        link: {type: string}
        conn: {type: integer}
        from: {type: string, description: "The captured service or program"}
        to: {type: string, description: "The destination that it asked for"}
        start: {type: string, format: date-time}
        seconds: {type: number}
        end: {type: string, description: "done, client_left, upstream_closed, upstream_reset, unreachable, cut or reset; absent while open"}
        method: {type: string, description: "Absent for a connection"}
        target: {type: string}
        headers: {type: object, additionalProperties: {type: array, items: {type: string}}}
        http2: {type: boolean}
        digests: {type: array, items: {type: string}, description: "Keyed sums of the parts of its body that a scope asks for"}
        body_sum: {type: integer, description: "Equal for equal request bodies, within one run of the server"}
        forwarded: {type: integer, description: "How many times the upstream was sent it"}
        status: {type: integer, description: "As the client saw it"}
        upstream_status: {type: integer}
        code: {type: string, description: "OK, or the gRPC status or database's error that the client saw"}
        upstream_code: {type: string}
        repeat_status: {type: integer, description: "The upstream's answer to a duplicate"}
        repeat_code: {type: string}
        stopped: {type: boolean, description: "A fault keeps it from the upstream for good"}
        effect: {type: string, description: "happened, none, pending or unknown; given where the reply alone does not tell, as in a transaction"}
        parts: {type: array, description: "The statements of a query that has several", items: {type: object, properties: {text: {type: string}, effect: {type: string}}}}
        others: {type: array, items: {type: string}, description: "A command's other keys, or the statement that an EXECUTE runs"}
        names_upstream: {type: boolean, description: "The reply gave the client an address that leads round the link"}
        masked: {type: boolean}
        target_sum: {type: string, description: "Of a target that has a mask: equal for equal targets, within one run of the server"}
        key_sum: {type: string, description: "The same, of the idempotency key"}
        reply_type: {type: string}
        bytes_up: {type: integer}
        bytes_down: {type: integer}
        faults: {type: array, items: {type: string}}
        note: {type: string}
