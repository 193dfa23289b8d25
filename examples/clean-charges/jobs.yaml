# Money loses its `$`, columns are nested, and the two records with a broken id go to the rejects.
lake: lake
jobs:
  charges:
    from: charges.csv
    steps:
      - resolve_choice: {provider id: "cast:long"}
      - apply_mapping:
          - [drg definition, string, drg, string]
          - [provider id, long, provider.id, long]
          - [provider name, string, provider.name, string]
          - [provider city, string, provider.city, string]
          - [provider state, string, provider.state, string]
          - [provider zip code, long, provider.zip, string]
          - [hospital referral region description, string, rr, string]
          - [average covered charges, string, charges.covered, "decimal(12,2)"]
          - [average total payments, string, charges.total_pay, "decimal(12,2)"]
          - [average medicare payments, string, charges.medicare_pay, "decimal(12,2)"]
