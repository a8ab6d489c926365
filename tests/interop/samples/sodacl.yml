filter orders [daily]:
  where: day > '2026-01-01'
configurations for orders:
  valid values for code: [a, b]
  missing regex for code: ^$
checks for orders [daily]:
  - invalid_count(code) = 0:
      name: A known code
      valid values: [c]
for each dataset T:
  datasets: [include ord%, exclude old]
  checks:
    - row_count > 0
