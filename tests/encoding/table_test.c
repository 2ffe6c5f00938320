/* Reading a table: when memory runs out, and when its text is damaged. */
#include "base/numbers.h"
#include "helpers.h"
#include "sass/table_reader.h"

#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap sets these names. */
void *__real_calloc(size_t count, size_t size);
void *__wrap_calloc(size_t count, size_t size);

static int callocs_left = -1; /* Until one fails. */

void *__wrap_calloc(size_t count, size_t size)
{
    return callocs_left >= 0 && callocs_left-- == 0 ? NULL : __real_calloc(count, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void loading_survives_each_failed_allocation(void **state)
{
    (void)state;
    struct diagnostic diagnostic;
    int failures = 0;
    for (callocs_left = 0; !sass_architecture_find(90, &diagnostic); callocs_left = ++failures)
        assert_int_equal(diagnostic.status, PTXL_ERROR_MEMORY);
    assert_true(callocs_left >= 0);
    callocs_left = -1;
    assert_true(failures > 5);
}

static void damage_is_reported_by_line(void **state)
{
    (void)state;
    static const char *const tables[] = {
        "\nformat 2",
        "\nfrom NOP 918 seen @P :",
        "\nform NOP 918 seen @P missing :",
        "\nform NOP 918 seen @P : missing",
        "\nform NOP 7918 seen @P :",
        "\nchoice wide 3 2=.WIDE",
        "\noperand R register read number=120-130",
        "\noperand R register read reuse=50",
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        struct arena arena = {0};
        struct sass_architecture *architecture = ARENA_NEW(&arena, struct sass_architecture, 1);
        struct diagnostic diagnostic;
        assert_non_null(architecture);
        assert_int_equal(sass_table_read(tables[i], strlen(tables[i]), &arena, architecture, &diagnostic),
                         PTXL_ERROR_INPUT);
        assert_non_null(strstr(diagnostic.message, "line 2 "));
        arena_release(&arena);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loading_survives_each_failed_allocation),
        cmocka_unit_test(damage_is_reported_by_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
