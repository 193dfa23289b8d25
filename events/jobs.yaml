# The jobs of `make invoke`, one for each function. The folder bucket/ is the contents of s3://inlay-demo/.
lake: s3://inlay-demo/lake/
database: demo
jobs:
  orders:
    from: s3://inlay-demo/incoming/orders/
  orders_by_day:
    from: s3://inlay-demo/incoming/orders/
    partition_by: [dt=date(placed_at)]
  clicks:
    from: s3://inlay-demo/incoming/clicks/
    steps:
      - apply_mapping: [[user.id, long, user_id, long], [page, string, page, string], [at, string, clicked_at, timestamp]]
    partition_by: [dt=date(clicked_at)]
