/* Programs that try the library's limits, with their memory and CPU time capped. */
#ifndef PTXLAB_TESTS_STRESS_CAPPED_H
#define PTXLAB_TESTS_STRESS_CAPPED_H

#include "base/numbers.h"
#include "base/text.h"
#include "support/harness.h"

#include <stdlib.h>
#include <string.h>

#define PTX_HEADER ".version 8.1\n.target sm_75\n.address_size 64\n"

/* For calls to report to. */
extern ptxl_error *error;

/* As harness_main. */
int capped_main(int argc, char **argv, const struct CMUnitTest *tests, size_t count);

/* Whether PTXLAB_STRESS_FULL asks for what takes seconds or gigabytes. */
bool is_full(void);

void expect_done(ptxl_status status);
void expect_refusal(ptxl_status status, ptxl_status expected, const char *phrase);

/* Launches one thread of the module's kernel, whose parameters are the address of a word and then `extra`. Frees the
 * module, and gives the word. */
uint32_t run_for_word(const struct harness *harness, ptxl_module *module, uint64_t extra);

#endif
