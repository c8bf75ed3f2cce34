"""Where things are in a hipDNN tree."""

C_HEADERS = "backend/include"
DESCRIPTORS = "backend/src/descriptors"
DESCRIPTOR_TESTS = "backend/tests/descriptors"
FRONTEND = "frontend/include/hipdnn_frontend"
ATTRIBUTES = f"{FRONTEND}/attributes"
DETAIL = f"{FRONTEND}/detail"
NODES = f"{FRONTEND}/node"
FRONTEND_TESTS = "frontend/tests"
INTEGRATION_TESTS = "tests/frontend"
CONSTANTS = "test_sdk/include/hipdnn_test_sdk/constants"
SCHEMAS = "flatbuffers_sdk/schemas"

ATTRIBUTE_NAMES = f"{C_HEADERS}/HipdnnBackendAttributeName.h"
ATTRIBUTE_TYPES = f"{C_HEADERS}/HipdnnBackendAttributeType.h"
DESCRIPTOR_TYPES = f"{C_HEADERS}/HipdnnBackendDescriptorType.h"
OPERATION_TYPES = f"{C_HEADERS}/HipdnnOperationType.h"
C_API = f"{C_HEADERS}/hipdnn_backend.h"
ENUM_STRINGS = "backend/src/BackendEnumStringUtils.hpp"
ENUM_STRING_TESTS = "backend/tests/TestBackendEnumStringUtils.cpp"
DESCRIPTOR_FACTORY = f"{DESCRIPTORS}/DescriptorFactory.cpp"
NODE_FACTORY = f"{DESCRIPTORS}/NodeFactory.cpp"
CONVERSION_HEADER = f"{DESCRIPTORS}/DataTypeConversion.hpp"
CONVERSION_SOURCE = f"{DESCRIPTORS}/DataTypeConversion.cpp"
ACCESSOR_HEADER = f"{DESCRIPTORS}/DescriptorAttributeUtils.hpp"
ACCESSOR_SOURCE = f"{DESCRIPTORS}/DescriptorAttributeUtils.cpp"
GRAPH = f"{FRONTEND}/Graph.hpp"
TYPES = f"{FRONTEND}/Types.hpp"
TYPES_TESTS = f"{FRONTEND_TESTS}/TestTypes.cpp"
NODE_TYPES = f"{NODES}/NodeType.hpp"
UNPACKER = f"{DETAIL}/OperationUnpacker.hpp"
UNPACKER_TESTS = f"{FRONTEND_TESTS}/TestOperationUnpacker.cpp"
GRAPH_SCHEMA = f"{SCHEMAS}/graph.fbs"
SCHEMA_LIST = "flatbuffers_sdk/CMakeLists.txt"
FEATURES = "plugin_sdk/include/hipdnn_plugin_sdk/heuristics/EngineFeatures.hpp"
FEATURE_TESTS = "plugin_sdk/tests/heuristics/TestEngineFeatures.cpp"

# For each folder of generated sources: the CMakeLists.txt, and how an entry looks.
SOURCE_LISTS = {
    DESCRIPTORS: ("backend/src/CMakeLists.txt", r"descriptors/\w+\.cpp"),
    DESCRIPTOR_TESTS: ("backend/tests/CMakeLists.txt", r"descriptors/Test\w+\.cpp"),
    INTEGRATION_TESTS: (f"{INTEGRATION_TESTS}/CMakeLists.txt", r"Integration\w+\.cpp"),
    FRONTEND_TESTS: (f"{FRONTEND_TESTS}/CMakeLists.txt", r"Test\w+\.cpp"),
}

# The files that only operations with an enum of their own add to.
PLUMBING = (
    ATTRIBUTE_TYPES,
    C_API,
    CONVERSION_HEADER,
    CONVERSION_SOURCE,
    ACCESSOR_HEADER,
    ACCESSOR_SOURCE,
    TYPES,
    TYPES_TESTS,
)

_BACKEND = (
    C_HEADERS,
    DESCRIPTORS,
    DESCRIPTOR_TESTS,
    DETAIL,
    INTEGRATION_TESTS,
    CONSTANTS,
)
_FRONTEND = (ATTRIBUTES, NODES, FRONTEND_TESTS)
GENERATED_FOLDERS = {
    "backend": _BACKEND,
    "frontend": _FRONTEND,
    "full": _BACKEND + _FRONTEND,
}
