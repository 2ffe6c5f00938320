/* What the fuzz targets share. Each is a libFuzzer entry point, which replay.c calls where there is no libFuzzer. */
#ifndef PTXLAB_TESTS_FUZZ_FUZZ_H
#define PTXLAB_TESTS_FUZZ_FUZZ_H

#include "ptxlab/ptxlab.h"

#include <stdbool.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Ends the process as a crash does, so that the input is kept. */
_Noreturn void fuzz_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail("%s:%d: %s is false", __FILE__, __LINE__, #condition))

#endif
