# yaml-language-server: $schema=../thalweg.schema.json
# thalweg run flows/revenue.yaml --set SINCE=2024-03-01
# thalweg preview flows/revenue.yaml --step recent
# thalweg explain flows/revenue.yaml
flow: revenue

variables:
  SINCE: {type: date, default: 2024-01-01}

# Paths start at the folder that holds thalweg.yaml.
sources:
  orders:
    file: data/orders.csv
    schema:
      customer_id: numc(6)
      ordered: date
      status: text
      amount: decimal(12,2)
  customers:
    file: data/customers.csv
    schema:
      id: numc(6)
      country: varchar(2)

transforms:
  # An abap step filters inside the source.
  - abap: recent
    from: orders
    ranges:
      ordered: [{option: GE, low: $SINCE}]
      status: [{sign: E, low: cancelled}]

  - query: totals
    join:
      - left: customers
        on: recent.customer_id = customers.id
        expect: one
    group_by: [country]
    select:
      - country
      - orders: count(*)
      - revenue: sum(amount)
    order_by: [revenue desc]

  # Each column is filled from the input column of its name, or else by `map`.
  - target: report
    file: out/revenue.csv
    schema:
      country: varchar(2)
      orders: int
      revenue: decimal(14,2) not null
      since: date
    map:
      since: $SINCE
