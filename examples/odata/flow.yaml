# Revenue in euros by customer, from an OData service. `./run` starts a simulated one, and runs this flow against it.
flow: revenue_from_odata

variables:
  G_SINCE: {type: date, default: 2024-07-01}

datastores:
  erp: {type: odata, url: "${env:ERP_URL}", client: "100", user: ann, password: "${env:ERP_PASSWORD}"}

sources:
  orders: {datastore: erp, object: Orders}

transforms:
  # The service is asked for just these rows and columns.
  - abap: recent
    select: [Customer, Amount]
    ranges:
      Currency: [{low: EUR}]
      Day: [{option: GE, low: $G_SINCE}]

  - query: totals
    group_by: [Customer]
    select:
      - Customer
      - orders: count(*)
      - revenue: sum(Amount)
    order_by: [Customer]

  - target: report
    file: out/revenue.csv
