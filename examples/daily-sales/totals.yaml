flow: totals
sources:
  sales: {file: out/sales.parquet}
transforms:
  - query: summed
    group_by: [region]
    select: [region, {amount: sum(amount)}, {last_day: max(day)}]
    order_by: [region]
  - target: report
    file: out/totals.csv
