dataset: warehouse/shop/public/orders
filter: day >= '2026-01-01'
variables:
  MOST: {default: 500}
columns:
  - name: id
    data_type: bigint
    checks:
      - missing:
      - duplicate:
          threshold: {metric: percent, must_be_less_than: 1.5}
  - name: code
    missing_values: [N/A]
    checks:
      - duplicate:
      - invalid:
          name: A known code
          valid_format: {name: capitals, regex: '^[A-Z]+$'}
          valid_max_length: 3
          threshold: {must_be_less_than: 5, additional: {must_be: 0, level: warn}}
      - invalid:
          qualifier: known
          valid_reference_data: {dataset: warehouse/shop/public/codes, column: code}
  - name: amount
    checks:
      - aggregate:
          function: avg
          filter: amount > 0
          threshold:
            must_be_between: {greater_than: 1, less_than_or_equal: "${var.MOST}"}
checks:
  - schema: {allow_extra_columns: true}
  - row_count:
  - duplicate: {columns: [id, code]}
  - freshness: {column: day, threshold: {unit: hour, must_be_less_than: 36}}
  - failed_rows: {expression: shipped < day}
  - metric:
      expression: max(amount) - min(amount)
      threshold:
        must_be_not_between: {less_than: 1, greater_than: 2}
