#pragma once

#include <string>
#include <vector>

namespace hipdnn_data_sdk::utilities
{

template <typename T>
std::string vecToString(const std::vector<T>& values)
{
    std::string text;
    for(const auto& value : values)
    {
        text += (text.empty() ? "" : ", ") + std::to_string(value);
    }
    return "[" + text + "]";
}

} // namespace hipdnn_data_sdk::utilities
