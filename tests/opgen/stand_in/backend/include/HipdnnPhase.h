#pragma once

typedef enum
{
    HIPDNN_PHASE_INFERENCE = 1,
    HIPDNN_PHASE_TRAINING = 2
} hipdnnPhase_t;
