/* Host calls, prints and messages, on the engine that the first argument names. */
#include "base/numbers.h"
#include "channel/rig.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static atomic_ullong served, served_sum, requests;

static int serve_mix(void *user, const void *arguments, void *results, unsigned count)
{
    (void)user;
    uint64_t sum = 0;
    for (unsigned i = 0; i < count; i++) {
        ((uint64_t *)results)[i] = mix(((const uint64_t *)arguments)[i]);
        sum += ((const uint64_t *)arguments)[i];
    }
    atomic_fetch_add_explicit(&served, count, memory_order_relaxed);
    atomic_fetch_add_explicit(&served_sum, sum, memory_order_relaxed);
    atomic_fetch_add_explicit(&requests, 1, memory_order_relaxed);
    return 0;
}

static int serve_wide(void *user, const void *arguments, void *results, unsigned count)
{
    (void)user;
    for (unsigned i = 0; i < count; i++)
        for (unsigned j = 0; j < sizeof(struct wide_result); j++)
            ((struct wide_result *)results)[i].bytes[j] = wide_byte((const struct wide_argument *)arguments + i, j);
    return 0;
}

static int serve_narrow(void *user, const void *arguments, void *results, unsigned count)
{
    (void)user;
    for (unsigned i = 0; i < count; i++)
        ((uint16_t *)results)[i] = (uint16_t)(251 * ((const uint8_t *)arguments)[i]);
    return 0;
}

static void offer(struct rig *rig, unsigned number, ptxl_host_function *function, size_t argument, size_t result)
{
    ptxl_error *error;
    harness_check(ptxl_channel_register(rig->channel, number, function, argument, result, rig, &error), &error);
}

static void open_with_functions(struct rig *rig, ptxl_channel_options options)
{
    served = served_sum = requests = 0;
    rig_open(rig, options);
    offer(rig, FUNCTION_MIX, serve_mix, 8, 8);
    offer(rig, FUNCTION_WIDE, serve_wide, sizeof(struct wide_argument), sizeof(struct wide_result));
    offer(rig, FUNCTION_NARROW, serve_narrow, 1, 2);
}

/* The kernel's arguments were 0 to count - 1, each once. */
static void expect_each_served_once(struct tally tally, uint64_t count)
{
    assert_int_equal(tally.outcomes[PTXL_DONE], count);
    assert_int_equal(served, count);
    assert_int_equal(served_sum, count * (count - 1) / 2);
}

static void a_warp_makes_one_request(void **state)
{
    (void)state;
    struct rig rig;
    open_with_functions(&rig, (ptxl_channel_options){0});
    expect_each_served_once(rig_run(&rig, (struct shot){"calls", 1, 32, 10, FUNCTION_MIX}), 320);
    assert_int_equal(requests, 10);
    rig_close(&rig);
}

/* On a GPU there are more blocks than fit at once. */
static void a_full_queue_loses_nothing(void **state)
{
    (void)state;
    struct rig rig;
    open_with_functions(&rig, (ptxl_channel_options){.slots = 3, .threads = 2});
    uint32_t blocks = 6 * rig_scale() * rig_scale();
    expect_each_served_once(rig_run(&rig, (struct shot){"calls", blocks, 70, 3, FUNCTION_MIX}), blocks * 70ULL * 3);
    rig_close(&rig);
}

/* So that the kernel looks for the answer before it is there. */
static int answer_slowly(void *user, const void *arguments, void *results, unsigned count)
{
    usleep(10000);
    return serve_mix(user, arguments, results, count);
}

/* One turn of the sequence brings it back to the number that the idle threads last saw. */
static void sequences_wrap(void **state)
{
    (void)state;
    struct rig rig;
    open_with_functions(&rig, (ptxl_channel_options){.slots = 1});
    offer(&rig, FUNCTION_HOOK, answer_slowly, 8, 8);
    struct tally tally = rig_run(&rig, (struct shot){"seldom", 1, 32, 5, 3});
    assert_int_equal(tally.outcomes[PTXL_DONE], 5 * (32 + 2 * 3));
    rig_close(&rig);
}

static void callers_may_diverge(void **state)
{
    (void)state;
    struct rig rig;
    open_with_functions(&rig, (ptxl_channel_options){.slots = 16});
    struct tally tally = rig_run(&rig, (struct shot){"divergent_calls", 3 * rig_scale(), 50, 8, 0});
    assert_int_equal(tally.outcomes[PTXL_DONE], 3 * rig_scale() * 50 * 8);
    rig_close(&rig);
}

static void tickets_are_polled_apart(void **state)
{
    (void)state;
    struct rig rig;
    open_with_functions(&rig, (ptxl_channel_options){.slots = 4});
    expect_each_served_once(rig_run(&rig, (struct shot){"tickets", 3 * rig_scale(), 64, 5, 0}),
                            3ULL * rig_scale() * 64 * 5);
    rig_close(&rig);
}

static void a_ticket_holds_its_slot_and_is_spent_once(void **state)
{
    (void)state;
    struct rig rig;
    open_with_functions(&rig, (ptxl_channel_options){.slots = 1});
    assert_int_equal(rig_run(&rig, (struct shot){"ticket_rules", .a = 7}).outcomes[PTXL_BAD_REQUEST], 1);
    rig_expect(&rig, PTXL_ERROR_ARGUMENT, "spent ticket");
    rig_close(&rig);
}

static void prints_are_those_of_c(void **state)
{
    (void)state;
    struct rig rig;
    rig_open(&rig, (ptxl_channel_options){0});
    assert_int_equal(rig_run(&rig, (struct shot){"prints", 1, 2, 0, 0}).outcomes[PTXL_DONE], 4);
    assert_string_equal(rig.printed.bytes, " 0||0.25 |-1099511627776|x|abcd|0xff|%|-3|(null)\n"
                                           " 1|odd|1.25 |-1099511627776|x|abcd|0xff|%|-3|(null)\n");
    assert_int_equal(rig.progress[0], 3);
    assert_int_equal(rig.progress[1], 2ULL << 40);
    rig_close(&rig);
}

static ptxl_outcome print_string(struct rig *rig, const char *format, const char *string)
{
    struct shot shot = {"print_string", .a = harness_upload(rig->harness, format, strlen(format) + 1),
                        .b = harness_upload(rig->harness, string, strlen(string) + 1)};
    rig->printed.size = 0;
    struct tally tally = rig_run(rig, shot);
    ptxl_memory_free(rig->harness->context, shot.a);
    ptxl_memory_free(rig->harness->context, shot.b);
    return tally.outcomes[PTXL_TOO_LARGE] ? PTXL_TOO_LARGE : tally.outcomes[PTXL_DONE] ? PTXL_DONE : PTXL_BAD_REQUEST;
}

static void formats_are_not_trusted(void **state)
{
    (void)state;
    struct rig rig;
    rig_open(&rig, (ptxl_channel_options){0});
    assert_int_equal(print_string(&rig, "%n%s %", "%s%n"), PTXL_DONE);
    assert_string_equal(rig.printed.bytes, "%n%s%n %");

    char longest[PTXL_MAX_PRINT_TEXT_BYTES] = {0};
    memset(longest, 'x', sizeof longest - 9);
    assert_int_equal(print_string(&rig, "%s", longest), PTXL_DONE);
    assert_string_equal(rig.printed.bytes, longest);
    longest[sizeof longest - 9] = 'x';
    assert_int_equal(print_string(&rig, "%s", longest), PTXL_TOO_LARGE);
    assert_int_equal(print_string(&rig, "%s%s", "one argument"), PTXL_TOO_LARGE);
    assert_int_equal(rig.printed.size, 0);
    rig_expect(&rig, PTXL_ERROR_LIMIT, "printf");
    rig_close(&rig);
}

static void requests_are_not_trusted(void **state)
{
    (void)state;
    const uint64_t lane = 1ULL << PTXL_REQUEST_LANES_SHIFT, function = 1 << PTXL_REQUEST_FUNCTION_SHIFT;
    const struct {
        uint64_t request;
        ptxl_status status;
        const char *phrase;
    } cases[] = {
        {0, PTXL_ERROR_FAULT, "overwrote"},
        {33 * lane, PTXL_ERROR_FAULT, "overwrote"},
        {lane | 1ULL << PTXL_REQUEST_EXPRESS_SHIFT | 9ULL << PTXL_REQUEST_RESULT_SHIFT, PTXL_ERROR_FAULT, "overwrote"},
        {lane | 65535 * function, PTXL_ERROR_NOT_FOUND, "function 65535"},
        {32 * lane | 4095ULL << PTXL_REQUEST_ARGUMENT_SHIFT, PTXL_ERROR_ARGUMENT, "passed 4095"},
        {32 * lane | PTXL_FUNCTION_PRINT * function, PTXL_ERROR_FAULT, "printf"},
    };
    struct rig rig;
    open_with_functions(&rig, (ptxl_channel_options){.slots = 1});
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        /* The arguments read "%s%s%s%s", with no end. */
        struct shot shot = {"scribbles", .a = cases[i].request + i + 1, .b = 0x7325732573257325};
        assert_int_equal(rig_run(&rig, shot).outcomes[PTXL_BAD_REQUEST], 1);
        rig_expect(&rig, cases[i].status, cases[i].phrase);
    }
    rig_close(&rig);
}

enum { MESSAGES = 500 };

static void *send_messages(void *channel)
{
    uint32_t words[32];
    for (uint32_t number = 1; number <= MESSAGES; number++) {
        memset(words, (int)number, sizeof words);
        words[0] = number;
        if (ptxl_channel_send(channel, words, 4 + number % 100, 30, NULL))
            break;
    }
    ptxl_channel_close(channel);
    return NULL;
}

/* There are more than the queue holds, and enough for its counter to wrap. */
static void each_message_goes_to_one_thread_in_order(void **state)
{
    (void)state;
    struct rig rig;
    pthread_t sender;
    rig_open(&rig, (ptxl_channel_options){0});
    assert_int_equal(pthread_create(&sender, NULL, send_messages, rig.channel), 0);
    struct tally tally = rig_run(&rig, (struct shot){"receives", 2, 3, 128, 20000000000});
    pthread_join(sender, NULL);
    assert_int_equal(tally.outcomes[PTXL_DONE], MESSAGES);
    assert_int_equal(tally.sum, MESSAGES * (MESSAGES + 1) / 2);
    assert_int_equal(tally.outcomes[PTXL_CLOSED], 6);
    rig_close(&rig);
}

static void messages_have_limits(void **state)
{
    (void)state;
    struct rig rig;
    ptxl_error *error;
    char bytes[PTXL_MAX_MESSAGE_BYTES + 1] = {0};
    rig_open(&rig, (ptxl_channel_options){0});
    assert_int_equal(rig_run(&rig, (struct shot){"receives", .a = 8, .b = 0}).outcomes[PTXL_PENDING], 1);
    assert_int_equal(rig_run(&rig, (struct shot){"receives", .a = 8, .b = 1000000}).outcomes[PTXL_TIMED_OUT], 1);
    expect_failure(ptxl_channel_send(rig.channel, bytes, sizeof bytes, 0, &error), &error, PTXL_ERROR_LIMIT, "1024");
    for (int i = 0; i < PTXL_LETTERS; i++)
        harness_check(ptxl_channel_send(rig.channel, bytes, sizeof bytes - 1, 0, &error), &error);
    expect_failure(ptxl_channel_send(rig.channel, "", 0, 0.01, &error), &error, PTXL_ERROR_TIMEOUT, "not sent");
    harness_check(ptxl_channel_check(rig.channel, &error), &error);
    assert_int_equal(rig_run(&rig, (struct shot){"receives", .a = 8, .b = 0}).outcomes[PTXL_TOO_LARGE], 1);
    rig_expect(&rig, PTXL_ERROR_LIMIT, "too small for a message");
    rig_close(&rig);
}

static int fail_with_42(void *user, const void *arguments, void *results, unsigned count)
{
    (void)user, (void)arguments, (void)results, (void)count;
    return 42;
}

static void failures_reach_both_sides(void **state)
{
    (void)state;
    struct rig rig;
    ptxl_error *error;
    open_with_functions(&rig, (ptxl_channel_options){0});
    assert_int_equal(rig_run(&rig, (struct shot){"calls", 1, 32, 9, FUNCTION_HOOK}).outcomes[PTXL_BAD_REQUEST], 32);
    rig_expect(&rig, PTXL_ERROR_NOT_FOUND, "function 3, which is not registered");
    assert_int_equal(rig_run(&rig, (struct shot){"calls", 1, 32, 9, FUNCTION_WIDE}).outcomes[PTXL_BAD_REQUEST], 32);
    rig_expect(&rig, PTXL_ERROR_ARGUMENT, "takes 20 bytes and gives 27, but the kernel passed 8 and expects 8");
    offer(&rig, FUNCTION_HOOK, fail_with_42, 8, 8);
    assert_int_equal(rig_run(&rig, (struct shot){"calls", 1, 32, 9, FUNCTION_HOOK}).outcomes[PTXL_HOST_FAILED], 32);
    rig_expect(&rig, PTXL_ERROR_SYSTEM, "function 3 failed with 42");
    expect_failure(ptxl_channel_register(rig.channel, FUNCTION_MIX, serve_mix, 8, 8, NULL, &error), &error,
                   PTXL_ERROR_ARGUMENT, "already");
    rig_close(&rig);
}

/* It answers only once the kernel has given up. */
static int answer_late(void *user, const void *arguments, void *results, unsigned count)
{
    for (int i = 0; i < 10000 && !ptxl_channel_check(((struct rig *)user)->channel, NULL); i++)
        usleep(1000);
    usleep(20000);
    return serve_mix(user, arguments, results, count);
}

static void a_slow_function_times_out_and_its_slot_recovers(void **state)
{
    (void)state;
    struct rig rig;
    open_with_functions(&rig, (ptxl_channel_options){.slots = 1});
    offer(&rig, FUNCTION_HOOK, answer_late, 8, 8);
    struct tally tally = rig_run(&rig, (struct shot){"late_answer", .a = 5000000});
    assert_int_equal(tally.outcomes[PTXL_TIMED_OUT], 1);
    assert_int_equal(tally.outcomes[PTXL_DONE], 1);
    rig_expect(&rig, PTXL_ERROR_TIMEOUT, "timed out waiting for the host");
    rig_close(&rig);
}

static atomic_bool was_reset;

static int answer_after_reset(void *user, const void *arguments, void *results, unsigned count)
{
    for (int i = 0; i < 20000 && !was_reset; i++)
        usleep(1000);
    usleep(20000);
    return serve_mix(user, arguments, results, count);
}

/* The hook's answer is still to come at the reset, and must not be taken for a later one's. */
static void a_reset_frees_the_slots_of_unspent_tickets(void **state)
{
    (void)state;
    struct rig rig;
    open_with_functions(&rig, (ptxl_channel_options){.slots = 1});
    offer(&rig, FUNCTION_HOOK, answer_after_reset, 8, 8);
    rig_prepare("calls");
    for (uint64_t function = FUNCTION_MIX; function <= FUNCTION_HOOK; function += FUNCTION_HOOK) {
        struct tally tally = rig_run(&rig, (struct shot){"drops_tickets", 2, 32, 5000000, function});
        assert_int_equal(tally.outcomes[PTXL_DONE], 32);
        assert_int_equal(tally.outcomes[PTXL_TIMED_OUT], 32);
        rig_expect(&rig, PTXL_ERROR_TIMEOUT, "a free slot");
        was_reset = function == FUNCTION_HOOK;
        assert_int_equal(rig_run(&rig, (struct shot){"calls", 2, 32, 2, FUNCTION_MIX}).outcomes[PTXL_DONE], 128);
    }
    rig_close(&rig);
}

static void a_cancelled_kernel_may_still_print(void **state)
{
    (void)state;
    struct rig rig;
    rig_open(&rig, (ptxl_channel_options){0});
    rig_prepare("has_last_words");
    ptxl_channel_cancel(rig.channel);
    usleep(20000); /* The host's thread has fallen asleep. */
    assert_int_equal(rig_run(&rig, (struct shot){"has_last_words", 1, 1, 0, 0}).outcomes[PTXL_DONE], 1);
    assert_string_equal(rig.printed.bytes, "farewell\n");
    rig_expect(&rig, PTXL_ERROR_CANCELLED, "cancelled");
    rig_close(&rig);
}

static void *cancel_soon(void *channel)
{
    usleep(30000);
    ptxl_channel_cancel(channel);
    return NULL;
}

static void cancelling_ends_every_kind_of_wait(void **state)
{
    (void)state;
    static const struct shot shots[] = {{"calls", 4, 64, 3000000, FUNCTION_MIX},
                                        {"receives", 4, 64, 8, 20000000000},
                                        {"runs_until_cancelled", 4, 64, 1000000, 0}};
    struct rig rig;
    open_with_functions(&rig, (ptxl_channel_options){.slots = 2});
    for (size_t i = 0; i < COUNT_OF(shots); i++) {
        pthread_t canceller;
        rig_prepare(shots[i].kernel);
        assert_int_equal(pthread_create(&canceller, NULL, cancel_soon, rig.channel), 0);
        assert_int_equal(rig_run(&rig, shots[i]).outcomes[PTXL_CANCELLED], 4 * 64);
        pthread_join(canceller, NULL);
        rig_expect(&rig, PTXL_ERROR_CANCELLED, "cancelled");
    }
    assert_int_equal(rig_run(&rig, (struct shot){"calls", 1, 64, 4, FUNCTION_MIX}).outcomes[PTXL_DONE], 256);
    rig_close(&rig);
}

int main(int argc, char **argv)
{
    static const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_warp_makes_one_request),
        cmocka_unit_test(a_full_queue_loses_nothing),
        cmocka_unit_test(sequences_wrap),
        cmocka_unit_test(callers_may_diverge),
        cmocka_unit_test(tickets_are_polled_apart),
        cmocka_unit_test(a_ticket_holds_its_slot_and_is_spent_once),
        cmocka_unit_test(prints_are_those_of_c),
        cmocka_unit_test(formats_are_not_trusted),
        cmocka_unit_test(requests_are_not_trusted),
        cmocka_unit_test(each_message_goes_to_one_thread_in_order),
        cmocka_unit_test(messages_have_limits),
        cmocka_unit_test(failures_reach_both_sides),
        cmocka_unit_test(a_slow_function_times_out_and_its_slot_recovers),
        cmocka_unit_test(a_reset_frees_the_slots_of_unspent_tickets),
        cmocka_unit_test(a_cancelled_kernel_may_still_print),
        cmocka_unit_test(cancelling_ends_every_kind_of_wait),
    };
    return rig_main(argc, argv, tests, COUNT_OF(tests));
}
