# A string of JSON becomes a struct. The record whose JSON is cut short goes to the rejects.
lake: lake
jobs:
  devices:
    from: devices.json
    steps:
      - unbox: FixedProperties
      - cast:
          LastUpdated: {type: timestamp, format: epoch_millis}
