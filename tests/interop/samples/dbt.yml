models:
  - name: orders
    config: {materialized: table, contract: {enforced: true}}
    constraints:
      - {type: primary_key, columns: [id]}
      - {type: foreign_key, columns: [customer], to: ref('customers'), to_columns: [id]}
      - {type: check, name: positive, expression: amount > 0}
    columns:
      - name: id
        data_type: bigint
        quote: true
        constraints: [{type: not_null}]
        data_tests:
          - unique
          - not_null: {config: {severity: warn, warn_if: ">10", where: id > 0, tags: [key], group: finance}}
          - {test_name: accepted_values, name: known, arguments: {values: [1, 2]}, error_if: ">=5", limit: 9}
      - {name: amount, data_type: "numeric(12,2)"}
---
models:
  - name: orders
    latest_version: 2
    columns: [{name: id, tests: [not_null]}, {name: old}]
    versions:
      - {v: 1}
      - {v: 2, columns: [{include: all, exclude: [old]}, {name: code, tests: [unique]}]}
---
sources:
  - name: shop
    database: raw
    quoting: {column: true}
    loaded_at_field: loaded
    freshness: {warn_after: {count: 12, period: hour}, error_after: {count: 1, period: day}, filter: id > 0}
    tables:
      - name: orders
        identifier: Orders 2
        columns:
          - {name: customer, tests: [{relationships: {to: "source('shop', 'customers')", field: id}}]}
---
models:
  - name: orders
    config: {elementary: {timestamp_column: day}}
    data_tests:
      - elementary.volume_anomalies:
          time_bucket: {period: day, count: 1}
          training_period: {period: week, count: 4}
          detection_period: {period: day, count: 2}
          anomaly_sensitivity: 3
          anomaly_direction: drop
          seasonality: day_of_week
          where_expression: id > 0
          ignore_small_changes: {spike_failure_percent_threshold: 10, drop_failure_percent_threshold: 5}
      - elementary.freshness_anomalies
      - elementary.dimension_anomalies: {dimensions: [shop]}
      - elementary.all_columns_anomalies: {exclude_regexp: ^x, exclude_prefix: y}
      - elementary.schema_changes
      - elementary.schema_changes_from_baseline: {fail_on_added: true, enforce_types: true}
    columns:
      - name: amount
        data_type: double
        data_tests:
          - elementary.column_anomalies: {column_anomalies: [null_count, average], dimensions: [shop]}
