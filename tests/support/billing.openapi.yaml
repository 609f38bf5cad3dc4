openapi: 3.0.3
info: {title: Billing, version: 1.0}
servers:
  - url: /relative
  - url: "http://127.0.0.1:{port}/{version}/"
    variables:
      port: {default: 8000}
      version: {default: v1, enum: [v1, v2]}
security:
  - token: []
paths:
  /vendors/{id}:
    parameters:
      - $ref: "#/components/parameters/Id"
      - {name: fields, in: query, schema: {type: string}}
    get:
      operationId: getVendor
      summary: Look up a vendor.
      description: |
        Zoë's team keeps these, in £.
      parameters:
        - {name: fields, in: query, explode: false, schema: {type: array, items: {type: string}}}
        - {name: "filter[since]", in: query, schema: {type: string, default: 2026-01-05}}
      responses:
        200:
          content: {application/xml: {}, application/json: {}}
    delete:
      parameters:
  /vendors/{id}/payments:
    post:
      operationId: payVendor
      summary: Pay a vendor.
      parameters:
        - $ref: "#/components/parameters/Id"
        - {name: X-Trace, in: header, schema: {type: string}}
        - {name: Idempotency-Key, in: header, required: true, schema: {type: string}}
      requestBody:
        $ref: "#/components/requestBodies/Payment"
  /notes:
    post:
      operationId: notes/add
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema:
              properties:
                text: {type: string}
                tags: {type: array, items: {type: string}}
            encoding:
              tags: {style: deepObject, explode: true}
    put:
      operationId: replaceNotes
      requestBody:
        required: true
        content:
          application/vnd.notes+json:
            schema: {type: array, items: {type: string}}
  /scans:
    post:
      operationId: uploadScan
      requestBody:
        content:
          image/png: {}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    Id: {name: id, in: path, description: The vendor., schema: {type: string}}
  requestBodies:
    Payment:
      content:
        application/json:
          schema:
            allOf:
              - $ref: "#/components/schemas/Amount"
              - required: [created]
                properties:
                  id: {type: integer, description: The invoice.}
                  usd: {maximum: 9000}
                  created: {type: string, readOnly: true}
                  urgent: {type: string, enum: [yes, no], nullable: true}
                  split:
                    nullable: true
                    allOf:
                      - $ref: "#/components/schemas/Split"
  schemas:
    Amount:
      type: object
      required: [usd]
      additionalProperties: false
      properties:
        usd: {type: number, minimum: 0, exclusiveMinimum: true, example: 5}
    Split:
      type: object
      properties:
        share: {type: number}
        parts: {type: array, items: {$ref: "#/components/schemas/Split"}}
