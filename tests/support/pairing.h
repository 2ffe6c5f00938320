/* Test programs that compare two engines. They are run as `PROGRAM ENGINE[,REFERENCE] [TEST]`. */
#ifndef PTXLAB_TESTS_SUPPORT_PAIRING_H
#define PTXLAB_TESTS_SUPPORT_PAIRING_H

#include "support/harness.h"

struct pairing {
    struct harness tested;
    struct harness reference; /* Its context is NULL if none was named. */
};

/* The whole of such a program's main. It fills in *pairing before the first test. */
int pairing_main(int argc, char **argv, struct pairing *pairing, const struct CMUnitTest *tests, size_t count);

/* Fails at the first element whose bits differ. */
void pairing_compare(const struct pairing *pairing, const void *tested, const void *reference, size_t count,
                     size_t size);

#endif
