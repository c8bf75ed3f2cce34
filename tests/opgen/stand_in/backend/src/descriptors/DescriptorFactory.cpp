#include "DescriptorFactory.hpp"
#include "GraphDescriptor.hpp"
#include "TensorDescriptor.hpp"

namespace hipdnn_backend
{

void DescriptorFactory::create(hipdnnBackendDescriptorType_t type,
                               hipdnnBackendDescriptor_t* descriptor)
{
    std::shared_ptr<IBackendDescriptor> privateDesc;
    switch(type)
    {
    case HIPDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
        privateDesc = std::make_shared<GraphDescriptor>();
        break;
    case HIPDNN_BACKEND_TENSOR_DESCRIPTOR:
        privateDesc = std::make_shared<TensorDescriptor>();
        break;
    default:
        throw HipdnnException(HIPDNN_STATUS_NOT_SUPPORTED, "no such descriptor");
    }
    *descriptor = new HipdnnBackendDescriptor(privateDesc);
}

} // namespace hipdnn_backend
