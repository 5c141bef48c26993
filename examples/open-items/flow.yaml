# What each customer owed on a key date, by how long it was overdue. The data is made up.
flow: open_items_by_age

variables:
  G_KEY_DATE: {type: date, default: 2024-06-30}

sources:
  items:
    file: items.csv
    format: {delimiter: ";", decimal: ","}
    schema:
      KUNNR: numc(10)
      BUDAT: dats            # posted
      AUGDT: dats            # cleared, or 00000000
      ZFBDT: dats            # the payment term starts
      ZBD1T: int             # and has this many days
      SHKZG: char(1)         # S is debit, H is credit
      DMBTR: decimal(15,2)

transforms:
  # An item that was cleared after the key date was still open on it.
  - abap: open_then
    client: "100"
    where: BUDAT <= $G_KEY_DATE and (AUGDT is null or AUGDT > $G_KEY_DATE)

  - query: overdue
    select:
      - KUNNR
      - amount: ifthenelse(SHKZG = 'H', -DMBTR, DMBTR)
      - days: $G_KEY_DATE - (nvl(ZFBDT, BUDAT) + nvl(ZBD1T, 0))

  - query: aged
    select:
      - customer: alpha_out(KUNNR)
      - amount
      - age: decode(days <= 0, 'not_due', days <= 30, 'up_to_30', days <= 90, 'up_to_90', 'older')

  - pivot: by_age
    name: age
    value: amount
    columns: [not_due, up_to_30, up_to_90, older]
    aggregate: sum
    default: 0

  - query: sorted
    order_by: [customer]

  - target: report
    file: out/result.csv
