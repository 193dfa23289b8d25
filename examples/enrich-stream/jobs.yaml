# Each play gains its track's details. The key is a number on one side and text on the other, which needs no cast.
lake: lake
jobs:
  reference_data:
    from: reference/
  processed_data:
    from: raw/
    steps:
      - join: {with: {table: reference_data}, on: track_id}
      - cast: {track_id: string}
