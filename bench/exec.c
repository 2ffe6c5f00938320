#include "exec.h"

#include "guest/protocol.h"
#include "inject/complain.h"
#include "inject/programs.h"
#include "jobs.h"

#include <stdio.h>
#include <string.h>

/* `answer` gets the guest's seconds and then `bytes` of its results. With no bytes, it times launch calls. */
static bool run_guest(bool under_exec, const struct text *ptx, uint32_t threads, size_t bytes, struct text *answer)
{
    char ptxlab[PATH_MAX], guest[PATH_MAX], count[16], size[32];
    if (!find_companion("ptxlab", ".", ptxlab) || !find_companion(GUEST_PROGRAM, LIBEXEC_FROM_PROGRAM, guest))
        return false;
    snprintf(count, sizeof count, "%u", threads);
    snprintf(size, sizeof size, bytes ? "%zu" : GUEST_LAUNCHES, bytes);
    struct job job = {
        "exec", {ptxlab, "exec", "--quick", "--no-cache", "--", guest, count, size}, .input = ptx, .output = answer};
    if (!under_exec)
        memcpy(job.command, (const char *[]){guest, count, size, NULL}, 4 * sizeof *job.command);
    return jobs_run("timing ptxlab exec", &job, 1) &&
           (answer->size == sizeof(double) + bytes || complain(GUEST_PROGRAM, "its answer is cut short"));
}

static double seconds_in(const struct text *answer)
{
    double seconds;
    memcpy(&seconds, answer->bytes, sizeof seconds);
    return seconds;
}

bool measure_exec(const struct subject *subject, unsigned samples, uint32_t threads, const char *reference)
{
    size_t bytes = threads * workload_element_size(subject->workload);
    double seconds[MAX_SAMPLES];
    bool sound = true;
    for (unsigned i = 0; i < samples && sound; i++) {
        struct text answer = {0};
        sound = run_guest(true, &subject->ptx, threads, bytes, &answer) &&
                (memcmp(answer.bytes + sizeof(double), reference, bytes) == 0 ||
                 complain(subject->workload->name, "the output under exec --quick differs from native's"));
        seconds[i] = sound ? seconds_in(&answer) : 0;
        text_release(&answer);
    }
    if (sound) {
        subject->figures[FIGURE_EXEC_FIRST] = median(seconds, samples);
        subject->figures[FIGURE_EXEC_VERSUS_JIT] =
            subject->figures[FIGURE_JIT_FIRST] / subject->figures[FIGURE_EXEC_FIRST];
    }
    return sound;
}

bool measure_launch_overhead(struct results *results)
{
    static char empty[] = ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry " SUITE_KERNEL
                          "(.param .u64 output) { ret; }\n";
    struct text ptx = {.bytes = empty, .size = sizeof empty - 1}, plain = {0}, wrapped = {0};
    bool sound = run_guest(false, &ptx, SUITE_BLOCK, 0, &plain) && run_guest(true, &ptx, SUITE_BLOCK, 0, &wrapped);
    if (sound) {
        figures_add(results, "exec.plain_launch_us", seconds_in(&plain) * 1e6);
        figures_add(results, "exec.launch_overhead_us", (seconds_in(&wrapped) - seconds_in(&plain)) * 1e6);
    }
    text_release(&plain);
    text_release(&wrapped);
    return sound;
}
