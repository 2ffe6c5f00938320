/* Host calls in which every thread of the warp has 8 bytes of its own each way. */
#include "base/numbers.h"
#include "live/payloads.h"
#include "live/stand.h"
#include "terminal/report.h"

#include <inttypes.h>
#include <stdlib.h>

enum { TIMED_CALLS = STAND_OUT_WORDS - 1, SOAK_CALLS = 100000000, WARPS_IN_BLOCK = 8 };

/* A lost or a repeated call shows in these. */
struct ledger {
    uint64_t requests, arguments, sum;
};

static int echo(void *user, const void *arguments, void *results, unsigned count)
{
    struct ledger *ledger = user;
    const uint64_t *restrict in = arguments;
    uint64_t *restrict out = results, sum = 0;
    for (unsigned i = 0; i < count; i++) {
        out[i] = ECHO(in[i]);
        sum += in[i];
    }
    *ledger = (struct ledger){ledger->requests + 1, ledger->arguments + count, ledger->sum + sum};
    return 0;
}

static uint64_t count_errors(const struct ledger *ledger, uint64_t calls, uint64_t seen_by_kernel)
{
    uint64_t arguments = calls * PTXL_LANES;
    uint64_t errors = seen_by_kernel + (MAX(ledger->arguments, arguments) - MIN(ledger->arguments, arguments));
    errors += !errors && ledger->sum != PAYLOAD_SUM(0, arguments);
    if (errors)
        report_error(EXIT_FAILED, NULL, "%" PRIu64 " calls were lost, repeated or torn", errors);
    return errors;
}

static bool measure_round_trip(struct stand *stand, uint64_t link, struct ledger *ledger)
{
    static uint64_t out[STAND_OUT_WORDS];
    static double microseconds[TIMED_CALLS];
    uint64_t calls = TIMED_CALLS / stand->shrink;
    double seconds;
    if (!stand_run(stand, (struct trial){"time_calls", 1, PTXL_LANES, link, calls, 0}, &seconds, out, 1 + calls) ||
        count_errors(ledger, calls, out[0]))
        return false;
    for (size_t i = 0; i < calls; i++)
        microseconds[i] = (double)out[1 + i] / 1e3;
    figures_add(stand->results, "channel.round_trip_us", median(microseconds, calls));
    return true;
}

static bool soak(struct stand *stand, uint64_t link, struct ledger *ledger)
{
    uint64_t warps = (uint64_t)stand->multiprocessors * WARPS_IN_BLOCK, wrong;
    uint64_t each = divide_up(stand->shrink == SIMULATED_SHRINK ? 1000 : SOAK_CALLS / stand->shrink, warps);
    struct trial trial = {"make_calls", stand->multiprocessors, WARPS_IN_BLOCK * PTXL_LANES, link, each, 0};
    double seconds;
    *ledger = (struct ledger){0};
    if (!stand_run(stand, trial, &seconds, &wrong, 1))
        return false;
    uint64_t errors = count_errors(ledger, warps * each, wrong);
    figures_add(stand->results, "channel.calls_per_s", (double)(warps * each) / seconds);
    figures_add(stand->results, "channel.soak_calls", (double)(warps * each));
    figures_add(stand->results, "channel.soak_errors", (double)errors);
    return !errors;
}

bool measure_channel(struct stand *stand)
{
    struct ledger ledger = {0};
    ptxl_channel *channel;
    if (!stand_accept(stand, ptxl_channel_create(stand->context, NULL, &channel, &stand->error)))
        return false;
    uint64_t link = (uintptr_t)ptxl_channel_link(channel);
    bool sound = stand_accept(stand, ptxl_channel_register(channel, 0, echo, sizeof(uint64_t), sizeof(uint64_t),
                                                           &ledger, &stand->error)) &&
                 measure_round_trip(stand, link, &ledger) && soak(stand, link, &ledger);
    sound &= stand_accept(stand, ptxl_channel_check(channel, &stand->error));
    ptxl_channel_free(channel);
    return sound;
}
