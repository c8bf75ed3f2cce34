# Every type of field in each of its forms, and free text that would break naive C++.
operation:
  name: EveryType
  class_name: EveryTypeOperationDescriptor
  fbs_table: EveryTypeTable
  fbs_generated_header: every_type_generated.h
  compute_data_type_attr: HIPDNN_ATTR_EVERY_TYPE_COMP_TYPE
  error_label: "a \"label\" with \\, %s, ??/ and é\n{{ 1 }}"
  data_fields_section_label: "ends */ a comment \\"
  test_params_method_name: prepare
  build_node_attrs_var: stored

  frontend:
    node_type_enum: NodeType::EVERY_TYPE
    node_attributes_union_type: EveryTypeAttributes
    compatibility_typedef: Every_type_attributes
    inputs: [left, right, { name: extra, getter_name: bonus, setter_name: give_bonus }]
    outputs: [first, second]
    graph_return_type: array
    graph_method_params:
      - { name: a, tensor_name: left }
      - { name: b, tensor_name: right }
      - { name: extra, optional: true }
      - { name: peers }
      - { name: gain }
      - { name: window }

  tensor_fields:
    - { name: left, fbs_field: left_uid, attr_suffix: LEFT }
    - { name: right, fbs_field: right_uid, attr_suffix: RIGHT }
    - { name: extra, fbs_field: extra_uid, attr_suffix: EXTRA, required: no, expected_data_type: INT32 }
    - { name: first, fbs_field: first_uid, attr_suffix: FIRST }
    - { name: second, fbs_field: second_uid, attr_suffix: SECOND, required: no }
  tensor_array_fields:
    - { name: peers, fbs_field: peer_uids, attr_name: HIPDNN_ATTR_EVERY_PEERS, required: yes }
    - name: parts
      fbs_field: part_uids
      attr_name: HIPDNN_ATTR_EVERY_PARTS
      output_tensor: yes
      frontend_getter: parts
      test_label: "\"parts\""

  data_fields:
    - { name: window, type: vector_int64, fbs_field: window, attr_name: HIPDNN_ATTR_EVERY_WINDOW, test_constant_name: K_WINDOW, test_value: [-9223372036854775808, 7] }
    - { name: axes, type: vector_int64, fbs_field: axes, attr_name: HIPDNN_ATTR_EVERY_AXES, required: no }
    - { name: gain, type: scalar_float, fbs_field: gain, attr_name: HIPDNN_ATTR_EVERY_GAIN, default_value: 1e-5f, test_constant_name: K_GAIN }
    - { name: clip, type: scalar_float, fbs_field: clip, attr_name: HIPDNN_ATTR_EVERY_CLIP, required: no, frontend_getter: clip }
    - { name: groups, type: scalar_int32, fbs_field: groups, attr_name: HIPDNN_ATTR_EVERY_GROUPS, build_node_check: no }
    - { name: limit, type: scalar_int32, fbs_field: limit, attr_name: HIPDNN_ATTR_EVERY_LIMIT, required: no, default_value: 8 }
    - { name: value, type: scalar_int64, fbs_field: value, attr_name: HIPDNN_ATTR_EVERY_VALUE, test_value: 0x7fffffffffffffff }
    - { name: seed, type: scalar_int64, fbs_field: seed, attr_name: HIPDNN_ATTR_EVERY_SEED, required: no }
    - { name: exact, type: bool, fbs_field: exact, attr_name: HIPDNN_ATTR_EVERY_EXACT, default_value: ON }
    - { name: fast, type: bool, fbs_field: fast, attr_name: HIPDNN_ATTR_EVERY_FAST, fbs_optional: yes }
    - name: rounding
      type: enum
      fbs_field: rounding
      attr_name: HIPDNN_ATTR_EVERY_ROUNDING
      cpp_enum: hipdnn_flatbuffers_sdk::data_objects::Rounding
      frontend_converter: toSdkType
      default_value: NEAREST
      test_enum_value: UP
      test_alt_enum_value: DOWN
    - name: phase
      type: mode
      fbs_field: phase
      attr_name: HIPDNN_ATTR_EVERY_PHASE
      mode_sentinel: required
      backend_setter: setPhase
      backend_getter: getPhase
      backend_type_name: HIPDNN_TYPE_PHASE
      test_enum_value: TRAINING
      test_alt_enum_value: INFERENCE
      test_backend_value: HIPDNN_PHASE_TRAINING
    - name: toggle
      type: mode
      fbs_field: toggle
      attr_name: HIPDNN_ATTR_EVERY_TOGGLE
      fbs_optional: yes
      mode_sentinel: optional
      backend_setter: setToggle
      backend_getter: getToggle
      backend_type_name: HIPDNN_TYPE_TOGGLE
      test_backend_value: HIPDNN_TOGGLE_ON
      enum_def:
        values:
          - { name: UNSET, value: 0, sentinel: yes }
          - { name: NO, value: 0, frontend_value: 5, description: "a backslash \\" }
          - { name: ON, value: 1, description: "/* two\nlines */" }
    - &side
      name: side
      type: mode
      fbs_field: side
      attr_name: HIPDNN_ATTR_EVERY_SIDE
      cpp_enum: Side
      backend_setter: setSide
      backend_getter: getSide
      backend_type_name: HIPDNN_TYPE_SIDE
      test_backend_value: HIPDNN_SIDE_FAR
      enum_def:
        values: [{ name: NEAR, value: -2 }, { name: FAR, value: 300, sdk_name: DISTANT }]
    - { <<: *side, name: other_side, fbs_field: other_side, attr_name: HIPDNN_ATTR_EVERY_OTHER_SIDE, shared: yes }
  extra_data_type_fields:
    - { name: accumulator, attr_name: HIPDNN_ATTR_EVERY_ACCUMULATOR }

  infer_properties: { strategy: match_input, reference_input: right, dimension_formula: "y = x \\" }
  validation:
    required_input_dims: [left, extra]
    custom_checks: ["two\nlines */"]
  work_model: { tensor: first, flops_per_element: 2.5 }
  test_data:
    constants_include: EveryConstants
    tensor_uids: { left: 0, right: -1, extra: 010, first: 3, second: 4 }
    tensor_configs:
      left: { dims: [2, 3] }
      right: { dims: [2, 3], strides: [1, 2] }
