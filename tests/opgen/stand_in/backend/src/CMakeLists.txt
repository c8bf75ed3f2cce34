add_library(
    backend STATIC
    CApi.cpp
    descriptors/DataTypeConversion.cpp
    descriptors/DescriptorAttributeUtils.cpp
    descriptors/DescriptorFactory.cpp
    descriptors/NodeFactory.cpp
)
target_include_directories(backend PRIVATE .)
configure_target(backend no-rtti)
