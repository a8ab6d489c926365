- {name: a, physicalType: "struct<x: array<struct<y: varchar(2) NOT NULL>>, m: map<string, struct<z: int>>>"}
- name: a
  logicalType: map
  logicalTypeOptions: {minProperties: 1}
  map: {key: {logicalType: string}, value: {logicalType: date}}
- {name: a, logicalType: vector, logicalTypeOptions: {dimensions: 3, normalized: false}}
- {name: a, logicalType: integer, classification: pii, logicalTypeOptions: {format: u8, minimum: 1, exclusiveMinimum: 2}}
- {name: a, logicalType: time, logicalTypeOptions: {format: "HH:mm", defaultTimezone: UTC}}
- {name: a, logicalType: object, logicalTypeOptions: {required: [b]}, properties: [{name: b}]}
- {name: a, enum: [{value: 1}], logicalType: number, quality: [{metric: invalidValues, mustBeBetween: [1, 2]}]}
- name: a
  quality: [{type: custom, engine: spark-quality, implementation: {check: between, column: a, min: 1}}]
