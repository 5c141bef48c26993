# yaml-language-server: $schema=../thalweg.schema.json
# Net value by month, country and material group. Currencies are never added up.
flow: monthly_sales

variables:
  G_CLIENT: {type: text, default: "100"}
  G_FOLDER: {type: text, default: sap}

sources:
  items:
    flow: flows/order_items.yaml
  customers:
    flow: flows/customers.yaml
  materials:
    flow: flows/materials.yaml

transforms:
  - query: described
    from: items
    join:
      - left: customers
        on: items.customer = customers.customer
        expect: one
      - left: materials
        on: items.material = materials.material
        expect: one
    select:
      - month: to_char(document_date, 'YYYY-MM')
      - country
      - material_group
      - currency
      - document
      - net_value

  - query: totals
    group_by: [month, country, material_group, currency]
    select:
      - month
      - country
      - material_group
      - currency
      - documents: count(distinct document)
      - net_value: sum(net_value)
    order_by: [month, country, material_group, currency]

  - target: report
    file: out/monthly_sales.csv
