# Plain date folders get names, weekdays are left out, and `payload`, which no step keeps, is never typed.
lake: lake
jobs:
  weekend_events:
    from: "events/{year}/{month}/{day}/*.json"
    steps:
      - filter: date_part('dow', make_date(cast(year as int), cast(month as int), cast(day as int))) in (0, 6)
      - apply_mapping:
          - [id, string, id, long]
          - [type, string, type, string]
          - [actor.login, string, actor, string]
          - [repo.name, string, repo, string]
          - [org.login, string, org, string]
          - [created_at, string, created_at, timestamp]
          - [year, string, year, int]
          - [month, string, month, int]
          - [day, string, day, int]
    partition_by: [type]
