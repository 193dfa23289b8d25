lake: lake
jobs:
  # Fields that are always [], {} or null are stored as text, until a later object shows their type.
  records:
    from: records.json
  # Or those that are always {} or null stay out of the table until then.
  records_trimmed:
    from: records.json
    steps:
      - drop_null_fields: {}
