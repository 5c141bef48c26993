# yaml-language-server: $schema=../thalweg.schema.json
# One row for each customer.
flow: customers

variables:
  G_CLIENT: {type: text, default: "100"}
  G_FOLDER: {type: text, default: sap}

sources:
  KNA1:
    file: ${G_FOLDER}/KNA1.csv
    schema:
      KUNNR: char(10)
      NAME1: char(35)
      LAND1: char(3)
      ORT01: char(35)
      KTOKD: char(4)
      LOEVM: char(1)

transforms:
  - abap: of_client
    client: $G_CLIENT

  - query: named
    select:
      - customer: alpha_out(KUNNR)
      - customer_name: NAME1
      - country: LAND1
      - city: ORT01
      - account_group: KTOKD
      - marked_for_deletion: LOEVM = 'X'

  - target: model
    file: out/customers.csv
