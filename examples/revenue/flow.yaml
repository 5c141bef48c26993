flow: revenue_by_country

variables:
  G_SINCE: {type: date, default: 2024-01-01}

sources:
  orders:
    file: orders.csv
    format: {delimiter: ";", decimal: ","}
    schema:
      KUNNR: numc(10)
      AUART: char(4)
      ERDAT: dats
      NETWR: decimal(15,2)
  customers:
    file: customers.csv
    schema: {id: numc(10), country: varchar(2)}

transforms:
  - abap: recent
    from: orders
    ranges:
      AUART: [{low: TA}, {option: CP, low: "Z*"}, {sign: E, low: ZRET}]
      ERDAT: [{option: GE, low: $G_SINCE}]

  - query: totals
    join:
      - left: customers
        on: KUNNR = id
        expect: one
    group_by: [country]
    select:
      - country
      - revenue: sum(NETWR)
    order_by: [revenue desc]

  - target: report
    file: out/revenue.csv
    schema:
      country: varchar(2)
      revenue: decimal(18,2) not null
      since: date
    map:
      since: $G_SINCE
