# Three data sets are joined, then written whole, split by organization, and with a table for each array.
lake: lake
jobs:
  history:
    from: memberships.json
    steps:
      - join: {with: persons.json, on: {person_id: id}}
      - join: {with: organizations.json, on: {organization_id: id}, prefix: org_}
      - drop: [person_id, organization_id]
      - route:
          history: {}
          history_by_org: {partition_by: [org_name]}
          hist_root:
            steps:
              - relationalize: {}
