# yaml-language-server: $schema=../thalweg.schema.json
# Builds the sales model in out/ from exports of SAP's tables. The rows that came in sap/ are made up.
task: sales

variables:
  G_CLIENT: {type: text, default: "100"}
  G_FOLDER: {type: text, default: sap}

steps:
  - parallel:
      - flow: flows/customers.yaml
      - flow: flows/materials.yaml
      - flow: flows/order_items.yaml

  - flow: flows/monthly_sales.yaml
