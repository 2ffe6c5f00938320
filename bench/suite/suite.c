#include "suite/suite.h"

#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const struct workload suite[SUITE_WORKLOADS] = {
    {"tape", generate_tape, 100000, PTXL_LANGUAGE_PTX, ELEMENT_F32},
    {"shapes", generate_shapes, 8000, PTXL_LANGUAGE_PTX, ELEMENT_F32},
    {"kinetics325", generate_kinetics, 325, PTXL_LANGUAGE_CUDA, ELEMENT_F64},
    {"kinetics2000", generate_kinetics, 2000, PTXL_LANGUAGE_CUDA, ELEMENT_F64},
    {"bigint", generate_bigint, 80000, PTXL_LANGUAGE_PTX, ELEMENT_U64},
    {"branchy", generate_branchy, 84, PTXL_LANGUAGE_CUDA, ELEMENT_U32},
};

size_t workload_element_size(const struct workload *workload)
{
    return workload->element == ELEMENT_U64 || workload->element == ELEMENT_F64 ? 8 : 4;
}

static bool is_finite(enum element element, const void *output, size_t index)
{
    switch (element) {
    case ELEMENT_F32: return isfinite(((const float *)output)[index]);
    case ELEMENT_F64: return isfinite(((const double *)output)[index]);
    default: return true;
    }
}

static int compare_words(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(uint64_t));
}

const char *workload_output_flaw(const struct workload *workload, const void *output, size_t threads)
{
    for (size_t i = 0; i < threads; i++)
        if (!is_finite(workload->element, output, i))
            return "is not finite";

    uint64_t sample[4096] = {0};
    size_t size = workload_element_size(workload), count = MIN(threads, COUNT_OF(sample)), distinct = 1;
    for (size_t i = 0; i < count; i++)
        memcpy(&sample[i], (const char *)output + i * (threads / count) * size, size);
    qsort(sample, count, sizeof *sample, compare_words);
    for (size_t i = 1; i < count; i++)
        distinct += sample[i] != sample[i - 1];
    return distinct * 10 < count * 9 ? "repeats between threads" : NULL;
}
