/* The simulated GPU's memory, as the host uses it. */
#include "machine/memory.h"
#undef fail

#include "support/harness.h"

#include <string.h>

static int create(void **state)
{
    *state = machine_memory_create();
    return *state == NULL;
}

static int destroy(void **state)
{
    machine_memory_destroy(*state);
    return 0;
}

static void a_copy_must_lie_within_one_buffer(void **state)
{
    struct diagnostic diagnostic;
    uint64_t address = 0;
    char bytes[8] = "abcdefg";
    assert_int_equal(machine_memory_allocate(*state, 10, &address, &diagnostic), PTXL_OK);
    assert_int_equal(address % 256, 0);
    assert_int_equal(machine_memory_write(*state, address + 6, bytes, 4, &diagnostic), PTXL_OK);
    assert_int_equal(machine_memory_write(*state, address + 7, bytes, 4, &diagnostic), PTXL_ERROR_ARGUMENT);
    assert_non_null(strstr(diagnostic.message, "7 bytes into the 10-byte buffer"));
    assert_int_equal(machine_memory_read(*state, bytes, address + 1, SIZE_MAX, &diagnostic), PTXL_ERROR_ARGUMENT);
    assert_int_equal(machine_memory_read(*state, bytes, address + 2, 8, &diagnostic), PTXL_OK);
    assert_memory_equal(bytes, "\0\0\0\0abcd", 8);

    assert_false(machine_memory_free(*state, address + 1));
    assert_true(machine_memory_free(*state, address));
    assert_false(machine_memory_free(*state, address));
    assert_int_equal(machine_memory_read(*state, bytes, address, 1, &diagnostic), PTXL_ERROR_ARGUMENT);
    assert_int_equal(machine_memory_allocate(*state, SIZE_MAX - 100, &address, &diagnostic), PTXL_ERROR_MEMORY);
}

static void registered_memory_may_touch_but_not_overlap(void **state)
{
    static char host[30];
    struct diagnostic diagnostic;
    uint64_t address = 0;
    assert_int_equal(machine_memory_register(*state, host + 10, 10, &address, &diagnostic), PTXL_OK);
    assert_int_equal(machine_memory_write(*state, address + 9, "x", 1, &diagnostic), PTXL_OK);
    assert_int_equal(host[19], 'x');
    assert_int_equal(machine_memory_register(*state, host, 11, &address, &diagnostic), PTXL_ERROR_ARGUMENT);
    assert_int_equal(machine_memory_register(*state, host + 19, 2, &address, &diagnostic), PTXL_ERROR_ARGUMENT);
    assert_int_equal(machine_memory_register(*state, host, 10, &address, &diagnostic), PTXL_OK);
    assert_int_equal(machine_memory_register(*state, host + 20, 10, &address, &diagnostic), PTXL_OK);
}

static void the_heap_holds_eight_mebibytes(void **state)
{
    uint64_t first = machine_heap_allocate(*state, 5 << 20);
    assert_int_not_equal(first, 0);
    assert_int_equal(machine_heap_allocate(*state, 4 << 20), 0);
    assert_false(machine_memory_free(*state, first));
    assert_true(machine_heap_free(*state, first));
    assert_int_not_equal(machine_heap_allocate(*state, 8 << 20), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_copy_must_lie_within_one_buffer),
        cmocka_unit_test(registered_memory_may_touch_but_not_overlap),
        cmocka_unit_test(the_heap_holds_eight_mebibytes),
    };
    return cmocka_run_group_tests(tests, create, destroy);
}
