# yaml-language-server: $schema=opgen.schema.json
# Pools rows of a table, bag by bag. The mode decides which operands there are.
format: 1
operation:
  name: EmbeddingBag
  class_name: EmbeddingBagOperationDescriptor
  fbs_table: EmbeddingBagAttributes
  fbs_generated_header: embedding_bag_attributes_generated.h
  compute_data_type_attr: HIPDNN_ATTR_EMBEDDING_BAG_COMP_TYPE_EXT
  error_label: embedding bag

  frontend:
    node_type_enum: NodeType::EMBEDDING_BAG
    inputs: [rows, indices, offsets, weights]
    outputs: [pooled]
    graph_method_params:
      - { name: rows }
      - { name: indices }
      - { name: offsets }
      - { name: weights, optional: true }

  tensor_fields:
    - { name: rows, fbs_field: rows_tensor_uid, attr_suffix: ROWS_EXT }
    - name: indices
      fbs_field: indices_tensor_uid
      attr_suffix: INDICES_EXT
      expected_data_type: INT64
    - name: offsets
      fbs_field: offsets_tensor_uid
      attr_suffix: OFFSETS_EXT
      expected_data_type: INT32
      work_data_dependent: true
    - { name: weights, fbs_field: weights_tensor_uid, attr_suffix: WEIGHTS_EXT, required: false }
    - { name: pooled, fbs_field: pooled_tensor_uid, attr_suffix: POOLED_EXT }

  data_fields:
    - name: pooling
      type: mode
      fbs_field: pooling
      attr_name: HIPDNN_ATTR_EMBEDDING_BAG_POOLING_EXT
      cpp_enum: BagPooling
      default_value: SUM
      mode_sentinel: optional
      frontend_sentinel_only: true
      backend_setter: setBagPooling
      backend_getter: getBagPooling
      backend_type_name: HIPDNN_TYPE_BAG_POOLING_EXT
      test_backend_value: HIPDNN_BAG_POOLING_WEIGHTED_SUM
      enum_def:
        values:
          - { name: NOT_SET, value: 0, sentinel: true }
          - { name: SUM, value: 1, description: The sum of the rows }
          - { name: WEIGHTED_SUM, value: 2, description: Each row times its weight }
          - { name: TOP_K, value: 3, description: The mean of the k largest values }
    - name: k
      type: scalar_int32
      fbs_field: k
      attr_name: HIPDNN_ATTR_EMBEDDING_BAG_K_EXT
    - name: padding_index
      type: scalar_int64
      required: false
      fbs_field: padding_index
      attr_name: HIPDNN_ATTR_EMBEDDING_BAG_PADDING_INDEX_EXT

  mode_rules:
    - mode: SUM
      scalar_constraints: { k: { equals: 0 } }
    - mode: WEIGHTED_SUM
      required_optional_tensors: [weights]
      scalar_constraints: { k: { equals: 0 } }
    - mode: TOP_K
      serialized_scalars: [k]
      scalar_constraints:
        k: { minimum: 1, maximum: { tensor: indices, dimension: 0 } }

  mode_integration_scenarios:
    - name: a plain sum drops the weights and k
      mode: SUM
      provided_optional_inputs: [weights]
      scalar_overrides: { k: 3 }
      expected_scalar_values: { k: 0 }

  infer_properties:
    dimension_formula: pooled = [offsets.dims[0], rows.dims[1]]
  validation:
    required_input_dims: [rows, offsets]

  test_data:
    tensor_uids: { rows: 1, indices: 2, offsets: 3, weights: 4, pooled: 5 }
    tensor_configs:
      rows: { dims: [1000, 64] }
      indices: { dims: [24] }
      offsets: { dims: [6] }
      weights: { dims: [24] }
      pooled: { dims: [6, 64] }
