/* Arrays keep their contents as they grow within a region, out of it, and with none. */
#include "base/large.h"
#include "base/region.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static bool holds(const struct region *region, const void *memory)
{
    return (uintptr_t)memory - (uintptr_t)region->start < region->size;
}

static void grow_two_arrays(struct region *region, uint32_t count, bool stay_inside)
{
    ARRAY(uint32_t) rising = {0}, falling = {0};
    for (uint32_t i = 0; i < count; i++)
        assert_true(REGION_PUSH(region, &rising, i) && REGION_PUSH(region, &falling, ~i));
    uint32_t right = 0;
    while (right < count && rising.items[right] == right && falling.items[right] == ~right)
        right++;
    assert_int_equal(right, count);
    assert_int_equal(region && holds(region, rising.items), stay_inside);
    region_free(region, rising.items);
    region_free(region, falling.items);
}

static void arrays_grow(void **state)
{
    (void)state;
    struct region region;
    grow_two_arrays(NULL, 1000, false);
    region_open(&region, WORTH_A_HUGE_PAGE - 1);
    grow_two_arrays(&region, 1000, false);
    region_open(&region, WORTH_A_HUGE_PAGE);
    assert_int_equal((uintptr_t)region.start % HUGE_PAGE_BYTES, 0);
    grow_two_arrays(&region, 1000, true);
    grow_two_arrays(&region, HUGE_PAGE_BYTES / 2, false);
    region_release(&region);
}

static void memory_is_zeroed_inside_and_out(void **state)
{
    (void)state;
    enum { BYTES = 300001, BLOCKS = 10 };
    struct region region;
    unsigned inside = 0;
    region_open(&region, WORTH_A_HUGE_PAGE);
    for (unsigned block = 0; block < BLOCKS; block++) {
        uint8_t *bytes = region_allocate_zeroed(&region, BYTES), any = 0;
        for (size_t i = 0; i < BYTES; bytes[i++] = 0xff)
            any |= bytes[i];
        assert_int_equal(any, 0);
        inside += holds(&region, bytes);
        region_free(&region, bytes);
    }
    assert_int_equal(inside, HUGE_PAGE_BYTES / BYTES);
    region_release(&region);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(arrays_grow),
                                       cmocka_unit_test(memory_is_zeroed_inside_and_out)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
