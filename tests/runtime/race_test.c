/* When `auto` goes back from native to quick. */
#include "runtime/fixture.h"
#include "runtime/race.h"

enum { THREADS = 4096, LAUNCHES = 12 };

/* The engines of the launches after a switch, as letters. Launch i has work[i] units of work, if that is not 0. */
static const char *engines(double quick_seconds, double native_seconds, const double work[LAUNCHES])
{
    static char letters[LAUNCHES + 1];
    struct race race = race_begin(THREADS, quick_seconds);
    for (int i = 0; i < LAUNCHES; i++) {
        bool on_quick = race_picks_quick(&race, THREADS);
        assert_false(race_picks_quick(&race, THREADS + 1));
        letters[i] = on_quick ? 'q' : 'n';
        race_record(&race, on_quick, THREADS, (on_quick ? quick_seconds : native_seconds) * (work[i] ? work[i] : 1));
    }
    assert_false(race_is_running(&race));
    return letters;
}

static void quick_returns_only_with_a_clear_lead(void **state)
{
    (void)state;
    static const double even[LAUNCHES];
    assert_string_equal(engines(1e-3, 2e-3, even), "nnqnqnqqqqqq");
    assert_string_equal(engines(1e-3, 1.1e-3, even), "nnnnnnnnnnnn");
    assert_string_equal(engines(2e-3, 1e-3, even), "nnnnnnnnnnnn");
    assert_string_equal(engines(2e-6, 4e-6, even), "nnnnnnnnnnnn");
    assert_string_equal(engines(0, 1e-3, even), "nnnnnnnnnnnn");
}

static void changing_work_is_no_lead(void **state)
{
    (void)state;
    assert_string_equal(engines(1e-3, 1e-3, (double[LAUNCHES]){50}), "nnnnnnnnnnnn");
    assert_string_equal(engines(1e-3, 1e-3, (double[LAUNCHES]){1, 5}), "nnqnnnnnnnnn");
    assert_string_equal(engines(1e-3, 1e-3, (double[LAUNCHES]){2, 4, 8, 16}), "nnqnnnnnnnnn");
}

static void a_launch_of_another_size_ends_the_race(void **state)
{
    (void)state;
    struct race race = race_begin(THREADS, 1e-3);
    for (int i = 0; i < 2; i++)
        race_record(&race, false, THREADS * 8, 8e-3);
    assert_false(race_is_running(&race) || race_picks_quick(&race, THREADS));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(quick_returns_only_with_a_clear_lead),
                                       cmocka_unit_test(changing_work_is_no_lead),
                                       cmocka_unit_test(a_launch_of_another_size_ends_the_race)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
