lake: lake
jobs:
  # The date is in the file's name.
  readings:
    from: "readings/*_{year:4}{month:2}{day:2}.json"
    partition_by: [year, month, day]
  # The date is in each row.
  sales:
    from: sales.csv
    columns:
      Sold on: {type: date, format: "%d/%m/%Y"}
    partition_by: [year=year(sold_on), month=month(sold_on), day=day(sold_on)]
