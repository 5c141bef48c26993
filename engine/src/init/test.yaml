# yaml-language-server: $schema=../thalweg.schema.json
# thalweg test
test: revenue
flow: flows/revenue.yaml
cases:
  - case: cancelled and earlier orders do not count
    variables: {SINCE: 2024-03-01}
    sources:
      orders: |
        customer_id,ordered,status,amount
        1,2024-03-01,open,10.00
        1,2024-03-02,cancelled,99.00
        1,2024-02-29,open,99.00
      customers: |
        id,country
        1,NO
    expect:
      report: |
        country,orders,revenue
        NO,1,10.00
