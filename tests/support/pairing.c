#include "support/pairing.h"

#include <inttypes.h>
#include <string.h>

int pairing_main(int argc, char **argv, struct pairing *pairing, const struct CMUnitTest *tests, size_t count)
{
    char *comma = argc > 1 ? strchr(argv[1], ',') : NULL;
    if (comma) {
        *comma = '\0';
        pairing->reference = harness_open(harness_parse_arguments(2, (char *[]){argv[0], comma + 1}));
    }
    pairing->tested = harness_open(harness_parse_arguments(argc, argv));
    if (_cmocka_run_group_tests(ptxl_engine_name(pairing->tested.engine), tests, count, NULL, NULL))
        return 1;
    harness_close(&pairing->tested);
    harness_close(&pairing->reference);
    return 0;
}

void pairing_compare(const struct pairing *pairing, const void *tested, const void *reference, size_t count,
                     size_t size)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t ours = 0, theirs = 0;
        memcpy(&ours, (const char *)tested + i * size, size);
        memcpy(&theirs, (const char *)reference + i * size, size);
        if (ours != theirs)
            fail_msg("element %zu is %#" PRIx64 " on %s but %#" PRIx64 " on %s", i, ours,
                     ptxl_engine_name(pairing->tested.engine), theirs, ptxl_engine_name(pairing->reference.engine));
    }
}
