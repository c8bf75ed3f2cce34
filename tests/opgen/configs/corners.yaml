# Rare combinations: no compute type, a mode that may stay unset under rules, and
# rules on a float, on optional scalars and on an optional output.
operation:
  name: Corners
  class_name: CornersDescriptor
  fbs_table: CornersAttributes
  fbs_generated_header: corners_generated.h
  has_compute_data_type: false
  frontend:
    node_type_enum: CORNERS
    inputs: [input_0, default]
    outputs: [output_0, trace]
    graph_return_type: array
  tensor_fields:
    - { name: in_0, fbs_field: in_0_uid, attr_suffix: IN_0 }
    - { name: default, fbs_field: default_uid, attr_suffix: DEFAULT, required: false }
    - { name: out_0, fbs_field: out_0_uid, attr_suffix: OUT_0 }
    - { name: trace, fbs_field: trace_uid, attr_suffix: TRACE, required: false }
  data_fields:
    - name: style
      type: mode
      fbs_field: style
      attr_name: HIPDNN_ATTR_CORNERS_STYLE
      mode_sentinel: optional
      frontend_getter: style
      backend_setter: setStyle
      backend_getter: getStyle
      backend_type_name: HIPDNN_TYPE_STYLE
      test_backend_value: HIPDNN_STYLE_FULL
      enum_def:
        values:
          - { name: UNSET, value: 0, sentinel: true }
          - { name: PLAIN, value: 1 }
          - { name: FULL, value: 4 }
    - { name: rate, type: scalar_float, fbs_field: rate, attr_name: HIPDNN_ATTR_CORNERS_RATE }
    - { name: depth, type: scalar_int64, fbs_field: depth, attr_name: HIPDNN_ATTR_CORNERS_DEPTH, required: false }
    - { name: other, type: bool, fbs_field: other, attr_name: HIPDNN_ATTR_CORNERS_OTHER }
    - { name: steps, type: vector_int64, fbs_field: steps, attr_name: HIPDNN_ATTR_CORNERS_STEPS, required: false, default_value: "{1, 1}" }
    - { name: phase, type: enum, fbs_field: phase, attr_name: HIPDNN_ATTR_CORNERS_PHASE, test_enum_value: TRAINING }
  mode_rules:
    - mode: PLAIN
      scalar_constraints: { other: { equals: false } }
    - mode: FULL
      required_optional_tensors: [default, trace]
      serialized_scalars: [rate, depth, other]
      scalar_constraints:
        rate: { minimum: 0.25, maximum: { tensor: default, dimension: 1 } }
        depth: { minimum: -3, maximum: 9 }
  test_data:
    tensor_uids: { in_0: 1, default: 2, out_0: 3, trace: 4 }
    tensor_configs:
      default: { dims: [4, 2] }
