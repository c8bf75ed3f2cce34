set(SCHEMAS
    schemas/custom_op_attributes.fbs
    schemas/data_types.fbs
    schemas/graph.fbs
    schemas/tensor_attributes.fbs
)

find_program(FLATC flatc REQUIRED)
set(HEADERS ${CMAKE_BINARY_DIR}/include/hipdnn_flatbuffers_sdk/data_objects)
add_custom_command(
    OUTPUT ${HEADERS}/graph_generated.h
    COMMAND ${FLATC} --cpp --gen-object-api --gen-mutable --gen-compare --defaults-json
            --scoped-enums -o ${HEADERS} ${SCHEMAS}
    DEPENDS ${SCHEMAS}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
)
add_custom_target(schemas DEPENDS ${HEADERS}/graph_generated.h)
