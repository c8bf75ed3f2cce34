# yaml-language-server: $schema=opgen.schema.json
# y = cap * tanh(x / cap). Every name that is not given follows hipDNN's conventions.
format: 1
operation:
  name: Softcap
  class_name: SoftcapOperationDescriptor
  fbs_table: SoftcapAttributes
  fbs_generated_header: softcap_attributes_generated.h
  compute_data_type_attr: HIPDNN_ATTR_SOFTCAP_COMP_TYPE_EXT
  frontend:
    node_type_enum: NodeType::SOFTCAP
    inputs: [x]
    outputs: [y]
  tensor_fields:
    - { name: x, fbs_field: x_tensor_uid, attr_suffix: X_EXT }
    - { name: y, fbs_field: y_tensor_uid, attr_suffix: Y_EXT }
  data_fields:
    - name: cap
      type: scalar_float
      fbs_field: cap
      attr_name: HIPDNN_ATTR_SOFTCAP_CAP_EXT
      default_value: 30
  infer_properties: { strategy: match_input }
  work_model: { tensor: y, flops_per_element: 3 }
  test_data:
    tensor_uids: { x: 1, y: 2 }
    tensor_configs:
      x: { dims: [2, 8, 16] }
      y: { dims: [2, 8, 16] }
