# Many small JSON logs become one compressed file. A lake inside `from` would be refused, as a loop.
lake: lake
jobs:
  refined:
    from: raw/
    steps:
      - rename: {uid: user_id, act: action}
      - drop: debug
      - cast: {ts: timestamp}
    write: {compression: zstd}
