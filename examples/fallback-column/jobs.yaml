# The first file has no `description` at all, which counts as null. `nullif` makes an empty one count too.
lake: lake
jobs:
  goals:
    from: goals/
    steps:
      - derive:
          label: coalesce(nullif(description, ''), goal_name)
