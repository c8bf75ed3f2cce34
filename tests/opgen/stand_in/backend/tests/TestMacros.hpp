#pragma once

#include "HipdnnException.hpp"

#include <gtest/gtest.h>

#define ASSERT_THROW_HIPDNN_STATUS(statement, status)            \
    do                                                           \
    {                                                            \
        hipdnnStatus_t thrown = HIPDNN_STATUS_SUCCESS;           \
        try                                                      \
        {                                                        \
            statement;                                           \
        }                                                        \
        catch(const hipdnn_backend::HipdnnException& exception)  \
        {                                                        \
            thrown = exception.getStatus();                      \
        }                                                        \
        ASSERT_EQ(thrown, status) << #statement;                 \
    } while(false)
