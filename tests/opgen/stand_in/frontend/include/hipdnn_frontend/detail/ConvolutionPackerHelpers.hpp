#pragma once

// The 'data_fields_helper' of hipDNN's convolutions. It compiles once one has been applied.

#include <hipdnn_frontend/detail/DescriptorHelpers.hpp>
#include <hipdnn_frontend/detail/DescriptorUnpackHelpers.hpp>

namespace hipdnn_frontend::detail
{

template <typename Convolution>
auto geometryOf(Convolution& convolution)
{
    return std::vector{std::pair{HIPDNN_ATTR_CONVOLUTION_PRE_PADDINGS, &convolution.pre_padding},
                       std::pair{HIPDNN_ATTR_CONVOLUTION_POST_PADDINGS, &convolution.post_padding},
                       std::pair{HIPDNN_ATTR_CONVOLUTION_FILTER_STRIDES, &convolution.stride},
                       std::pair{HIPDNN_ATTR_CONVOLUTION_DILATIONS, &convolution.dilation}};
}

template <typename Convolution>
Error packConvolutionParams(Handle desc, const Convolution& convolution, Label label)
{
    for(const auto& [name, values] : geometryOf(convolution))
    {
        HIPDNN_CHECK_ERROR(setDescriptorAttrVec(desc, name, HIPDNN_TYPE_INT64, *values, label));
    }
    HIPDNN_CHECK_ERROR(setDescriptorAttrOptionalScalar(desc,
                                                       HIPDNN_ATTR_CONVOLUTION_CONV_MODE,
                                                       HIPDNN_TYPE_CONVOLUTION_MODE,
                                                       toBackendConvMode(convolution.conv_mode),
                                                       label));
    return setDescriptorAttrDataType(
        desc, HIPDNN_ATTR_CONVOLUTION_COMP_TYPE, convolution.compute_data_type, label);
}

template <typename Convolution>
Error unpackConvolutionParams(Handle desc, Convolution& convolution, Label label)
{
    for(const auto& [name, values] : geometryOf(convolution))
    {
        HIPDNN_CHECK_ERROR(getDescriptorAttrVec(desc, name, *values, label));
    }
    hipdnnConvolutionMode_t mode{};
    HIPDNN_CHECK_ERROR(getDescriptorAttrScalar(
        desc, HIPDNN_ATTR_CONVOLUTION_CONV_MODE, HIPDNN_TYPE_CONVOLUTION_MODE, mode, label));
    convolution.conv_mode = fromHipdnnConvMode(mode).first;
    const auto type = unpackGraphDataType(desc, HIPDNN_ATTR_CONVOLUTION_COMP_TYPE, label);
    convolution.compute_data_type = type.first;
    return type.second;
}

} // namespace hipdnn_frontend::detail
