#pragma once

#include <stddef.h>
#include <stdint.h>

#include "HipdnnBackendAttributeName.h"
#include "HipdnnBackendAttributeType.h"
#include "HipdnnBackendDescriptorType.h"
#include "HipdnnDataType.h"
#include "HipdnnPhase.h"
#include "HipdnnStatus.h"

typedef struct HipdnnBackendDescriptor* hipdnnBackendDescriptor_t;
typedef struct HipdnnHandle* hipdnnHandle_t;

// The frontend's only way into the backend. Generated code never calls these itself.
hipdnnBackendDescriptor_t standInCreate(hipdnnBackendDescriptorType_t type);
void standInDestroy(hipdnnBackendDescriptor_t descriptor);
hipdnnStatus_t standInFinalize(hipdnnBackendDescriptor_t descriptor);
hipdnnStatus_t standInSet(hipdnnBackendDescriptor_t descriptor,
                          hipdnnBackendAttributeName_t name,
                          hipdnnBackendAttributeType_t type,
                          int64_t count,
                          const void* values);
hipdnnStatus_t standInGet(hipdnnBackendDescriptor_t descriptor,
                          hipdnnBackendAttributeName_t name,
                          hipdnnBackendAttributeType_t type,
                          int64_t requested,
                          int64_t* count,
                          void* values);
const void* standInSerializedGraph(hipdnnBackendDescriptor_t graph);
hipdnnStatus_t standInReloadGraph(hipdnnBackendDescriptor_t source, hipdnnBackendDescriptor_t target);
const char* standInLastError(void);
