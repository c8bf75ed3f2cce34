#pragma once

#include "HipdnnStatus.h"

#include <stdexcept>
#include <string>

namespace hipdnn_backend
{

class HipdnnException : public std::runtime_error
{
public:
    HipdnnException(hipdnnStatus_t status, const std::string& message)
        : std::runtime_error(message)
        , _status(status)
    {
    }

    hipdnnStatus_t getStatus() const
    {
        return _status;
    }

private:
    hipdnnStatus_t _status;
};

} // namespace hipdnn_backend

#define THROW_IF_TRUE(x, status, message)                           \
    do                                                              \
    {                                                               \
        if(x)                                                       \
        {                                                           \
            throw hipdnn_backend::HipdnnException(status, message); \
        }                                                           \
    } while(false)
#define THROW_IF_FALSE(x, status, message) THROW_IF_TRUE(!(x), status, message)
#define THROW_IF_NULL(x, status, message) THROW_IF_TRUE(x == nullptr, status, message)
