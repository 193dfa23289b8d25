# A mapping as a Glue script writes it. Asking for a long turns the zip 02139 into 2139; `string` would keep it.
lake: lake
jobs:
  orders:
    from: orders.csv
    steps:
      - apply_mapping:
          - [order_id, String, order_id, Long]
          - [customer_id, String, customer_id, Long]
          - [essential_item, String, essential_item, String]
          - [timestamp, String, timestamp, Long]
          - [zipcode, String, zip, Long]
