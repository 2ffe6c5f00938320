/* Arrays keep their contents as they grow within a region, out of it, and with none. */
#include "base/arena.h"
#include "base/large.h"
#include "base/poison.h"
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

static void only_a_few_sparse_regions_last(void **state)
{
    (void)state;
    struct region regions[MOST_SPARSE_REGIONS], small, another;
    region_open_lasting(&small, WORTH_A_HUGE_PAGE - 1);
    for (unsigned i = 0; i < MOST_SPARSE_REGIONS; i++) {
        region_open_lasting(&regions[i], WORTH_A_HUGE_PAGE);
        assert_non_null(regions[i].start);
    }
    region_release(&small);
    region_open(&another, WORTH_A_HUGE_PAGE);
    assert_non_null(another.start);
    region_release(&another);
    region_open_lasting(&another, WORTH_A_HUGE_PAGE);
    assert_null(another.start);
    region_open_lasting(&another, HUGE_PAGE_BYTES / 2);
    assert_non_null(another.start);
    region_release(&another);
    for (unsigned i = 0; i < MOST_SPARSE_REGIONS; i++)
        region_release(&regions[i]);
    region_open_lasting(&another, WORTH_A_HUGE_PAGE);
    assert_non_null(another.start);
    region_release(&another);
}

#if HAS_POISON
static void assert_bounded(char *memory, size_t bytes)
{
    assert_ptr_equal(__asan_region_is_poisoned(memory, bytes + 1), memory + bytes);
}

static void the_sanitizer_sees_bounds(void **state)
{
    (void)state;
    struct region region;
    region_open(&region, WORTH_A_HUGE_PAGE);
    struct arena arenas[] = {{0}, {.region = &region}};
    for (size_t bytes = 1; bytes <= 64 << 10; bytes *= 2) {
        char *parts[6];
        for (unsigned i = 0; i < 6; i++)
            parts[i] = i < 4 ? arena_allocate(&arenas[i / 2], bytes, 1) : region_take(&region, bytes);
        for (unsigned i = 0; i < 6; i++)
            assert_bounded(parts[i], bytes);
    }
    ARRAY(char) array = {0};
    assert_true(REGION_RESERVE(&region, &array, 1));
    char *abandoned = array.items;
    assert_true(REGION_RESERVE(&region, &array, 1000));
    assert_bounded(abandoned, 0);
    arena_release(&arenas[0]);
    arena_release(&arenas[1]);
    region_release(&region);
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_grow),
        cmocka_unit_test(memory_is_zeroed_inside_and_out),
        cmocka_unit_test(only_a_few_sparse_regions_last),
#if HAS_POISON
        cmocka_unit_test(the_sanitizer_sees_bounds),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
