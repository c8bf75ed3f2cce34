#pragma once

#include <string>

namespace hipdnn_frontend
{

enum class ErrorCode
{
    OK,
    INVALID_VALUE,
    HIPDNN_BACKEND_ERROR,
    ATTRIBUTE_NOT_SET
};

struct [[nodiscard]] Error
{
    ErrorCode code = ErrorCode::OK;
    std::string err_msg{};

    bool is_bad() const { return code != ErrorCode::OK; }
};

} // namespace hipdnn_frontend

#define HIPDNN_CHECK_ERROR(x)                \
    do                                       \
    {                                        \
        if(const auto err = x; err.is_bad()) \
        {                                    \
            return err;                      \
        }                                    \
    } while(false)

#define HIPDNN_RETURN_IF_TRUE(x, code, text) \
    do                                       \
    {                                        \
        if(x)                                \
        {                                    \
            return {code, text};             \
        }                                    \
    } while(false)

#define HIPDNN_RETURN_IF_FALSE(x, code, text) HIPDNN_RETURN_IF_TRUE(!(x), code, text)
