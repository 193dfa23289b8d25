lake: lake
jobs:
  # Clicks with no campaign stay. `filter: ... not in (...)` would remove them, as SQL does.
  clicks:
    from: clicks.csv
    steps:
      - drop_rows: imp_click_campaign_id in (9247, 9285)
  # A row with no age is among the rest.
  people:
    from: people.csv
    steps:
      - split_rows:
          where: age > 21
          into: {adults: {}, youths: {}}
