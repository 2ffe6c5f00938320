#include "random/compare.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "random/rig.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Starting ptxas costs as much as compiling a small kernel, so it gets several at once. */
enum { BATCH = 8, MAX_THREADS = 256, MAX_RESTARTS = 200, MUST_RESTART = 100, HANG_SECONDS = 15 };

/* It outlives the forks. */
struct campaign {
    struct comparison comparison;
    double deadline;
    _Atomic uint32_t compared, mismatches, ptxas_errors, without_reference;
    _Atomic uint32_t next;
    struct trial {
        bool finished;
        bool ptxas_faults; /* Its optimised build ended a fork. */
        volatile sig_atomic_t crash;
    } trials[];
};

struct laboratory {
    struct campaign *campaign;
    struct rig gpu;
    pthread_mutex_t gpu_lock; /* So that a fault has one possible cause. */
};

struct subject {
    uint32_t index;
    struct random_program program;
    ptxl_module *native; /* Optimised; NULL if ptxas refused it. Neighbours may share it. */
};

struct worker {
    pthread_t thread;
    timer_t watchdog;
    struct laboratory *laboratory;
    struct rig cpu;
    struct rig_output expected[SHAPE_COUNT], actual;
    struct diagnostic diagnostic;
};

/* The program that this thread is working on. */
static _Thread_local struct trial *suspect;

static void remark(const struct campaign *campaign, const struct subject *subject, const char *who, const char *what)
{
    report("seed %" PRIu64 ": %s: %s", campaign->comparison.first_seed + subject->index, who, what);
}

static void finish(struct campaign *campaign, const struct subject *subject, bool mismatch)
{
    campaign->trials[subject->index].finished = true;
    campaign->compared++;
    campaign->mismatches += mismatch;
}

static void set_aside(struct campaign *campaign, const struct subject *subject)
{
    campaign->trials[subject->index].finished = true;
    campaign->without_reference++;
}

/* There are trials for twice as many as were asked for. */
static uint32_t seeds_to_try(const struct campaign *campaign)
{
    uint32_t count = campaign->comparison.count;
    return count + MIN(campaign->without_reference, count);
}

static void blame_crash(int signal)
{
    if (suspect)
        suspect->crash = signal;
    _exit(suspect ? MUST_RESTART : EXIT_FAILED);
}

/* Gives this thread so much more processor time, after which it counts as having crashed. */
static void limit_time(const struct worker *worker)
{
    timer_settime(worker->watchdog, 0, &(struct itimerspec){.it_value.tv_sec = HANG_SECONDS}, NULL);
}

static void report_crashes(struct campaign *campaign)
{
    for (struct subject subject = {0}; subject.index < seeds_to_try(campaign); subject.index++) {
        const struct trial *trial = &campaign->trials[subject.index];
        if (trial->crash && !trial->finished) {
            remark(campaign, &subject, "crash", strsignal(trial->crash));
            finish(campaign, &subject, true);
        }
    }
}

static ptxl_status run(struct worker *worker, const struct subject *subject, ptxl_module *module, ptxl_engine engine,
                       enum rig_shape shape, struct rig_output *output)
{
    struct laboratory *laboratory = worker->laboratory;
    struct diagnostic *diagnostic = &worker->diagnostic;
    if (engine == PTXL_ENGINE_CPU || engine == PTXL_ENGINE_QUICK_CPU)
        return rig_run(&worker->cpu, &subject->program, module, engine, shape, output, diagnostic);
    ptxl_status status = rig_prepare(&laboratory->gpu, &subject->program, module, engine, shape, diagnostic);
    /* After another thread's fault, this waits here for the process to end. */
    pthread_mutex_lock(&laboratory->gpu_lock);
    if (!status)
        status = rig_run(&laboratory->gpu, &subject->program, module, engine, shape, output, diagnostic);
    if (status == PTXL_ERROR_FAULT || status == PTXL_ERROR_TIMEOUT) {
        remark(laboratory->campaign, subject, ptxl_engine_name(engine), diagnostic->message);
        struct trial *trial = &laboratory->campaign->trials[subject->index];
        if (module == subject->native)
            trial->ptxas_faults = true;
        else if (engine == PTXL_ENGINE_NATIVE && trial->ptxas_faults)
            set_aside(laboratory->campaign, subject);
        else
            finish(laboratory->campaign, subject, true);
        _exit(MUST_RESTART);
    }
    pthread_mutex_unlock(&laboratory->gpu_lock);
    return status;
}

static ptxl_status run_reference(struct worker *worker, const struct subject *subject, ptxl_module *module,
                                 ptxl_engine engine)
{
    ptxl_status status = PTXL_OK;
    for (enum rig_shape shape = 0; shape < SHAPE_COUNT && !status; shape++)
        status = run(worker, subject, module, engine, shape, &worker->expected[shape]);
    return status;
}

/* The first of the engines that does not give what is expected, or PTXL_ENGINE_AUTO. The list ends with that too. */
static ptxl_engine find_dissenter(struct worker *worker, const struct subject *subject, const ptxl_engine *engines)
{
    bool on_cpu = *engines == PTXL_ENGINE_CPU || *engines == PTXL_ENGINE_QUICK_CPU;
    ptxl_module *module;
    ptxl_status status = rig_load(on_cpu ? &worker->cpu : &worker->laboratory->gpu, &subject->program.ptx,
                                  PTXL_LANGUAGE_PTX, NULL, &module, &worker->diagnostic);
    for (; *engines && !status; engines += !status)
        for (enum rig_shape shape = 0; shape < SHAPE_COUNT && !status; shape++)
            if (!(status = run(worker, subject, module, *engines, shape, &worker->actual)))
                status = rig_compare(&worker->actual, &worker->expected[shape], &worker->diagnostic);
    ptxl_module_free(module);
    return *engines;
}

static void judge(struct worker *worker, const struct subject *subject, ptxl_engine dissenter)
{
    if (dissenter)
        remark(worker->laboratory->campaign, subject, ptxl_engine_name(dissenter), worker->diagnostic.message);
    finish(worker->laboratory->campaign, subject, dissenter != PTXL_ENGINE_AUTO);
}

static void compare_on_cpu(struct worker *worker, const struct subject *subject)
{
    ptxl_module *module;
    bool has_reference =
        !rig_load(&worker->cpu, &subject->program.ptx, PTXL_LANGUAGE_PTX, NULL, &module, &worker->diagnostic) &&
        !run_reference(worker, subject, module, PTXL_ENGINE_CPU);
    ptxl_module_free(module);
    judge(worker, subject,
          has_reference ? find_dissenter(worker, subject, (ptxl_engine[]){PTXL_ENGINE_QUICK_CPU, 0}) : PTXL_ENGINE_CPU);
}

static void compare_on_gpu(struct worker *worker, const struct subject *subject)
{
    static const ptxl_engine ours[] = {PTXL_ENGINE_QUICK, PTXL_ENGINE_INTERP, 0};
    struct campaign *campaign = worker->laboratory->campaign;
    if (subject->native && !campaign->trials[subject->index].ptxas_faults &&
        !run_reference(worker, subject, subject->native, PTXL_ENGINE_NATIVE) &&
        !find_dissenter(worker, subject, ours)) {
        judge(worker, subject, PTXL_ENGINE_AUTO);
        return;
    }
    ptxl_module *plain;
    ptxl_status status = rig_load(&worker->laboratory->gpu, &subject->program.ptx, PTXL_LANGUAGE_PTX, "-O0", &plain,
                                  &worker->diagnostic);
    if (!status)
        status = run_reference(worker, subject, plain, PTXL_ENGINE_NATIVE);
    ptxl_module_free(plain);
    if (status && !subject->native) {
        remark(campaign, subject, "no reference", worker->diagnostic.message);
        set_aside(campaign, subject);
        return;
    }
    ptxl_engine dissenter =
        status ? PTXL_ENGINE_NATIVE : find_dissenter(worker, subject, (ptxl_engine[]){PTXL_ENGINE_CPU, 0});
    if (!dissenter)
        dissenter = find_dissenter(worker, subject, ours);
    if (!dissenter) {
        remark(campaign, subject, "ptxas",
               subject->native ? "its optimised code is wrong; -O0 agrees with every engine"
                               : "it compiles only at -O0");
        campaign->ptxas_errors++;
    }
    judge(worker, subject, dissenter);
}

/* NULL if ptxas fails. */
static ptxl_module *compile_together(struct worker *worker, const struct subject *subjects, size_t count)
{
    const struct rig *gpu = &worker->laboratory->gpu;
    struct text ptx = {0}, cubin = {0};
    text_put(&ptx, RANDOM_HEADER);
    for (size_t i = 0; i < count; i++)
        text_put(&ptx, subjects[i].program.ptx.failed ? "" : subjects[i].program.ptx.bytes + strlen(RANDOM_HEADER));
    ptxl_module *source, *loaded = NULL;
    if (!rig_load(gpu, &ptx, PTXL_LANGUAGE_PTX, NULL, &source, &worker->diagnostic) &&
        !ptxl_compile(source, PTXL_ENGINE_NATIVE, (void **)&cubin.bytes, &cubin.size, NULL))
        rig_load(gpu, &cubin, PTXL_LANGUAGE_CUBIN, NULL, &loaded, &worker->diagnostic);
    ptxl_module_free(source);
    ptxl_free(cubin.bytes);
    text_release(&ptx);
    return loaded;
}

static void compare_together(struct worker *worker, struct subject *subjects, size_t count)
{
    struct campaign *campaign = worker->laboratory->campaign;
    bool on_gpu = campaign->comparison.on_gpu;
    ptxl_module *native = on_gpu && count ? compile_together(worker, subjects, count) : NULL;
    for (struct subject *subject = subjects; subject < subjects + count; subject++) {
        if (on_gpu && !native && count > 1) {
            compare_together(worker, subject, 1);
            continue;
        }
        subject->native = native;
        limit_time(worker);
        suspect = &campaign->trials[subject->index];
        (on_gpu ? compare_on_gpu : compare_on_cpu)(worker, subject);
        suspect = NULL;
        text_release(&subject->program.ptx);
    }
    ptxl_module_free(native);
}

static bool claim(struct campaign *campaign, struct subject *subject)
{
    while (clock_seconds() < campaign->deadline && (subject->index = campaign->next++) < seeds_to_try(campaign))
        if (!campaign->trials[subject->index].finished) {
            subject->program = random_program_write(campaign->comparison.first_seed + subject->index, NULL);
            return true;
        }
    return false;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct campaign *campaign = worker->laboratory->campaign;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGXCPU, ._sigev_un._tid = gettid()};
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &worker->watchdog))
        _exit(report_no_memory());
    struct subject batch[BATCH];
    size_t count = 0;
    while (claim(campaign, &batch[count])) {
        /* An indirect call could reach the functions of its neighbours. */
        if (batch[count].program.calls_indirectly || !campaign->comparison.on_gpu) {
            compare_together(worker, &batch[count], 1);
        } else if (++count == BATCH) {
            compare_together(worker, batch, count);
            count = 0;
        }
    }
    compare_together(worker, batch, count);
    return NULL;
}

static unsigned count_threads(const struct comparison *comparison)
{
    cpu_set_t cores;
    unsigned threads = sched_getaffinity(0, sizeof cores, &cores) ? 1 : (unsigned)CPU_COUNT(&cores);
    /* A thread that waits for the GPU leaves its core to another's ptxas. */
    return MIN(comparison->threads ? comparison->threads : comparison->on_gpu ? threads * 3 / 2 : threads, MAX_THREADS);
}

static enum exit_status open_gpu(struct rig *gpu)
{
    struct diagnostic diagnostic;
    ptxl_description facts = {.size = sizeof facts};
    ptxl_status status = rig_open(gpu, PTXL_DEVICE_GPU, &diagnostic);
    if (status)
        return report_error(status == PTXL_ERROR_NO_GPU ? EXIT_DECLINED : EXIT_FAILED, NULL, "%s", diagnostic.message);
    ptxl_context_describe(gpu->context, &facts);
    return facts.gpu_sm == 90 ? EXIT_DONE : report_error(EXIT_DECLINED, NULL, "the quick engine needs sm_90");
}

/* Its process ends with it, which frees all that it holds. */
static int compare_in_fork(void *argument)
{
    struct laboratory laboratory = {.campaign = argument, .gpu_lock = PTHREAD_MUTEX_INITIALIZER};
    const struct comparison *comparison = &laboratory.campaign->comparison;
    enum exit_status status = comparison->on_gpu ? open_gpu(&laboratory.gpu) : EXIT_DONE;
    if (status)
        return status;
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGXCPU};
    for (size_t i = 0; i < COUNT_OF(crashes); i++)
        signal(crashes[i], blame_crash);
    unsigned count = count_threads(comparison);
    struct worker *workers = shared_allocate(count * sizeof *workers);
    if (!workers)
        return report_no_memory();
    for (struct worker *worker = workers; worker < workers + count; worker++) {
        worker->laboratory = &laboratory;
        if (rig_open(&worker->cpu, PTXL_DEVICE_CPU, &worker->diagnostic) ||
            pthread_create(&worker->thread, NULL, work, worker))
            _exit(report_no_memory());
    }
    for (unsigned i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    return EXIT_DONE;
}

enum exit_status random_compare(const struct comparison *comparison, struct comparison_totals *totals)
{
    size_t size = sizeof(struct campaign) + 2 * (size_t)comparison->count * sizeof(struct trial);
    struct campaign *campaign = shared_allocate(size);
    if (!campaign)
        return report_no_memory();
    campaign->comparison = *comparison;
    campaign->deadline = comparison->seconds > 0 ? clock_seconds() + comparison->seconds : INFINITY;
    int result = MUST_RESTART;
    for (unsigned restarts = 0; result == MUST_RESTART && restarts < MAX_RESTARTS; restarts++) {
        campaign->next = 0;
        result = run_in_fork(compare_in_fork, campaign);
        report_crashes(campaign);
    }
    *totals = (struct comparison_totals){campaign->compared, campaign->mismatches, campaign->ptxas_errors,
                                         campaign->without_reference};
    shared_free(campaign, size);
    if (result == EXIT_DONE || result == EXIT_DECLINED)
        return (enum exit_status)result;
    return report_error(EXIT_FAILED, NULL, "the comparison stopped after %u random kernels", totals->compared);
}
