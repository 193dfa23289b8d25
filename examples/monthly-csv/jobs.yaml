# A folder of monthly CSV files becomes one table, with no crawler.
lake: lake
jobs:
  trips:
    from: trips/
    steps:
      - rename: {Dispatching_base_num: base, Pickup_date: pickup_at, locationID: location_id}
      - drop: Export note
    write: {file_size: 256MB}
