# Turns a plan with a column for each month into a row for each month. The data is made up.
flow: plan_by_month

sources:
  plan:
    file: plan.csv
    schema:
      account: numc(10)
      year: int
      "*": decimal(15,2)

transforms:
  # Naming the columns, rather than `except: [account, year]`, keeps the numbers right if the file's order changes.
  - unpivot: months
    columns: [Jan, Feb, Mar, Apr, May, Jun, Jul, Aug, Sep, Oct, Nov, Dec]
    sequence: period
    value: amount
    nulls: drop

  - query: dated
    select:
      - account
      - month: to_date(year || '-' || lpad(cast(period as text), 2, '0') || '-01', 'YYYY-MM-DD')
      - amount

  - target: report
    file: out/result.csv
