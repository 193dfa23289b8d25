# Ticket events arrive in batches that overlap. Three stages, each reading the table of the one before.
lake: lake
jobs:
  # Reads only the batches that are new.
  raw_events:
    from: batches/

  # Each event once, with those of the old system and the agent's team. Replaced whenever an input changes.
  curated_events:
    from: {table: raw_events}
    scope: all
    schedule: rate(1 hour)
    steps:
      - union: {with: old-system.csv}
      - distinct: {keep: first, on: event_id}
      - join: {with: agents.csv, on: agent, how: left}
    partition_by: [status]

  # The right join keeps the agents who have closed nothing.
  closed_by_agent:
    from: {table: curated_events, where: status = 'closed'}
    scope: all
    schedule: rate(1 day)
    steps:
      - select: [agent, minutes]
      - join: {with: agents.csv, on: agent, how: right}
      - sql: select team, agent, count(minutes) as tickets, sum(minutes) as minutes from input group by team, agent
