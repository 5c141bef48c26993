# REGION and G_DAY are the task's variables.
flow: load_sales
sources:
  sales:
    file: in/${REGION}-${G_DAY}.csv
    schema: {article: text, amount: "decimal(9,2)"}
transforms:
  - query: stamped
    select:
      - day: $G_DAY
      - region: $REGION
      - "*"
  - target: all_sales
    file: out/sales.parquet
    mode: append
