# Flat columns, a side table for the array, a typed field inside it, and both forms of `address`.
lake: lake
jobs:
  players:
    from: players.json
    steps:
      - resolve_choice: {address: make_cols}
      - cast: {"purchases[].price": "decimal(8,2)"}
      - relationalize: {}
