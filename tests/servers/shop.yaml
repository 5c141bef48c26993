# What rest.py serves.
openapi: 3.0.3
info: {title: Shop, version: "1"}
paths:
  /orders/linked:
    get:
      operationId: linked
      parameters: [&limit {name: limit, in: query, schema: {type: integer}}]
      responses:
        200:
          content:
            application/json:
              schema:
                properties:
                  data: &orders {type: array, items: {$ref: "#/components/schemas/Order"}}
                  links: {properties: {next: {type: string, nullable: true}}}
                  total: {type: integer}
  /orders/headed:
    get:
      operationId: headed
      parameters: [*limit]
      responses:
        200: {headers: {Link: {schema: {type: string}}}, content: {application/json: {schema: *orders}}}
  /orders/cursored:
    get:
      operationId: cursored
      parameters: [*limit, {name: cursor, in: query, schema: {type: string}}]
      responses:
        200:
          content:
            application/json:
              schema: {properties: {data: *orders, next_cursor: {type: string}, has_more: {type: boolean}}}
  /orders/counted:
    get:
      operationId: counted
      parameters:
        - *limit
        - {name: offset, in: query, schema: {type: integer}}
        - {name: note, in: query, schema: {type: string}}
        - {name: since, in: query, schema: {type: string, format: date-time}}
      responses: &listed
        200: {content: {application/json: {schema: *orders}}}
  /orders/numbered:
    get:
      operationId: numbered
      parameters: [*limit, {name: page, in: query, schema: {type: integer, minimum: 1}}]
      responses: *listed
  /orders/obscure:
    get: {operationId: obscure, parameters: [*limit], responses: *listed}
  /orders/foreign:
    get:
      operationId: foreign
      parameters: [{name: blatt, in: query, description: The page to give., schema: {type: integer}}]
      responses: *listed
  /orders/wrapped:
    get:
      operationId: wrapped
      responses: {200: {content: {application/json: {schema: {properties: {data: *orders}}}}}}
  /orders/loose:
    get:
      operationId: loose
      responses: {200: {content: {application/json: {schema: {properties: {id: {type: integer}, sales: *orders}}}}}}
  /orders/tallied:
    get:
      operationId: tallied
      parameters: [{name: offset, in: query, schema: {type: integer}}]
      responses: {200: {content: {application/json: {schema: {properties: {data: *orders, total: {type: integer}}}}}}}
  /orders:
    post:
      operationId: addOrder
      requestBody: &order {content: {application/json: {schema: {$ref: "#/components/schemas/Order"}}}}
      responses:
        201: &receipt {content: {application/json: {schema: {properties: {receipt: {type: integer}}}}}}
  /orders/batch:
    post:
      operationId: addOrders
      requestBody: {content: {application/json: {schema: *orders}}}
      responses: {201: *receipt}
  /shops/{shop}/orders:
    parameters: [{name: shop, in: path, required: true, schema: {type: string}}]
    post:
      operationId: addShopOrders
      requestBody: {content: {application/json: {schema: {properties: {records: {<<: *orders, maxItems: 2}}}}}}
      responses: {201: *receipt}
  /orders/{id}:
    put:
      operationId: putOrder
      parameters: [{name: id, in: path, required: true, schema: {type: integer}}]
      requestBody: *order
      responses: {200: *receipt}
  /customers/{code}:
    get:
      operationId: customer
      parameters:
        - {name: code, in: path, required: true, schema: {type: string}}
        - {name: note, in: query, schema: {type: string}}
        - {name: X-Trace, in: header, schema: {type: string}}
      responses:
        200:
          content:
            application/json:
              schema:
                required: [code, name]
                properties: {code: {type: string}, name: {type: string}, credit: {$ref: "#/components/schemas/Money"}}
components:
  schemas:
    Money: {type: number, multipleOf: 0.01}
    Order:
      type: object
      required: [id]
      properties:
        id: {type: integer}
        amount: {$ref: "#/components/schemas/Money"}
        note: {type: string, nullable: true, maxLength: 20}
        placed: {type: string, format: date-time}
        extra: {type: object}
        lines:
          type: array
          items: {required: [item], properties: {item: {type: string}, weight: {type: number}}}
