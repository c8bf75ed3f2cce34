#pragma once

#include <HipdnnDataType.h>
#include <HipdnnPhase.h>
#include <hipdnn_flatbuffers_sdk/data_objects/data_types_generated.h>
#include <hipdnn_frontend/Error.hpp>
#include <optional>
#include <utility>

namespace hipdnn_frontend
{

/// One more than hipdnnDataType_t.
enum class DataType
{
    NOT_SET,
    FLOAT,
    DOUBLE,
    HALF,
    INT32,
    BFLOAT16,
    INT64
};

inline std::pair<DataType, Error> fromHipdnnDataType(hipdnnDataType_t type)
{
    return {static_cast<DataType>(type + 1), {}};
}

enum class Phase
{
    NOT_SET,
    INFERENCE,
    TRAINING
};

inline std::optional<hipdnnPhase_t> toBackendPhase(Phase phase)
{
    return phase == Phase::NOT_SET ? std::nullopt : std::optional(static_cast<hipdnnPhase_t>(phase));
}

inline std::pair<Phase, Error> fromHipdnnPhase(hipdnnPhase_t phase)
{
    return {static_cast<Phase>(phase), {}};
}

/// Ten more than the schema's, so that a missing conversion shows.
enum class Rounding
{
    NEAREST = 10,
    UP = 13,
    DOWN
};

inline hipdnn_flatbuffers_sdk::data_objects::Rounding toSdkType(Rounding rounding)
{
    return static_cast<hipdnn_flatbuffers_sdk::data_objects::Rounding>(static_cast<int>(rounding) - 10);
}

inline Rounding fromSdkType(hipdnn_flatbuffers_sdk::data_objects::Rounding rounding)
{
    return static_cast<Rounding>(static_cast<int>(rounding) + 10);
}

} // namespace hipdnn_frontend
