flow: rerun
sources:
  orders: {input: orders}
transforms:
  - query: taxed
    where: amount > 10
    select: [id, {country: upper(country)}, {gross: "round(amount * 1.19, 2)"}]
  - query: totals
    group_by: [country]
    select: [country, {orders: count(*)}, {gross: sum(gross)}]
  - target: result
    output: result
