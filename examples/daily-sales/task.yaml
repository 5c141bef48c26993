# Each day's sales of each region are added to one file, which is then summed up. To run the days that are due:
#
#   thalweg schedule task.yaml --once
task: daily_sales

variables:
  G_DAY: {type: date}

schedule:
  every: 1d
  start: 2024-01-01T00:00:00Z
  end: 2024-01-03T00:00:00Z
  delay: 2h
  retries: 2

steps:
  - script: |
      $G_DAY = to_date($WINDOW_START);
      print('loading [$G_DAY]');

  - for_each: REGION
    in: [north, south]
    do:
      - if: file_exists('in/[$REGION]-[$G_DAY].csv')
        then:
          - flow: load.yaml
        else:
          - script: print('[$REGION] was closed');

  - name: Totals
    flow: totals.yaml
