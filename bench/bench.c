#include "bench.h"

#include "base/file.h"
#include "batch.h"
#include "crossover.h"
#include "data/output.h"
#include "driver/driver.h"
#include "exec.h"
#include "jobs.h"
#include "live/live.h"
#include "quick/quick.h"
#include "sass.h"
#include "studio.h"
#include "subject.h"
#include "terminal/report.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
    "Usage: ptxlab bench [GROUP]... [OPTION]...\n\n"
    "Measure the engines against NVIDIA's compilers, on generated kernels (GROUP interp, quick, exec),\n"
    "asm and disasm against nvdisasm (GROUP sass), and running kernels (GROUP channel, paging, resident).\n"
    "GROUP auto compares auto with the best single engine, from 1 to 100,000 launches.\n"
    "GROUP batch is the builder, and many formulas over many rows.\n"
    "GROUP studio times the studio's answer to an edit.\n"
    "Without a GPU, only the way from text to bytecode or cubin is measured.\n\n"
    "  --json FILE          also write the figures to FILE\n"
    "  --workload NAME      only this one; may be repeated\n"
    "                       (tape, shapes, kinetics325, kinetics2000, bigint, branchy)\n"
    "  --binary FILE        the code that sass takes (default: the toolkit's cuRAND)\n"
    "  --samples N          take each of our times as the median of N (default 5)\n"
    "  --work-directory DIR keep nvcc's PTX and native's cubins in DIR, and reuse them\n"
    "  --baselines FILE     take NVIDIA's figures and bits from the JSON of an earlier run\n"
    "  --random N           compare quick with ptxas on N random kernels (default 20000 in a full run)\n"
    "  --brief              only check bits and time our engines; time none of NVIDIA's compilers\n"
    "  --prepare ARCH       only fill the work directory for a GPU such as sm_90; needs none\n";

#define CHARTED_WORKLOAD "kinetics325"
enum { USUAL_RANDOM_KERNELS = 20000, MAX_RANDOM_KERNELS = 100000000 };

enum group { GROUP_INTERP, GROUP_QUICK, GROUP_EXEC, GROUP_AUTO, GROUP_SASS, GROUP_BATCH, GROUP_STUDIO, GROUP_COUNT };
/* Those of live.h follow. */
static const char *const group_names[] = {"interp", "quick",   "exec",   "auto",     "sass", "batch",
                                          "studio", "channel", "paging", "resident", NULL};

struct settings {
    const char *json, *directory, *prepare, *binary, *baselines;
    bool picked[SUITE_WORKLOADS], any_picked, brief, help;
    bool named[GROUP_COUNT], any_named;
    unsigned live;
    unsigned samples;
    long random; /* -1 if it was not given. */
};

static enum exit_status pick_workload(struct settings *settings, const char *name)
{
    const char *names[SUITE_WORKLOADS + 1] = {0};
    for (size_t i = 0; i < SUITE_WORKLOADS; i++) {
        names[i] = suite[i].name;
        if (strcmp(name, names[i]) == 0) {
            settings->picked[i] = settings->any_picked = true;
            return EXIT_DONE;
        }
    }
    return report_unknown("workload", name, strlen(name), names);
}

static enum exit_status parse_samples(struct settings *settings, const char *word)
{
    char *end;
    long samples = strtol(word, &end, 10);
    if (*end || samples < 1 || samples > MAX_SAMPLES)
        return report_usage("--samples takes a number from 1 to %d, not '%s'", MAX_SAMPLES, word);
    settings->samples = (unsigned)samples;
    return EXIT_DONE;
}

static enum exit_status parse_random(struct settings *settings, const char *word)
{
    char *end;
    settings->random = strtol(word, &end, 10);
    if (*end || end == word || settings->random < 0 || settings->random > MAX_RANDOM_KERNELS)
        return report_usage("--random takes a number from 0 to %d, not '%s'", MAX_RANDOM_KERNELS, word);
    return EXIT_DONE;
}

static enum exit_status pick_group(struct settings *settings, const char *name)
{
    settings->any_named = true;
    for (enum group group = 0; group < GROUP_COUNT; group++)
        if (strcmp(name, group_names[group]) == 0) {
            settings->named[group] = true;
            return EXIT_DONE;
        }
    settings->live |= live_group(name);
    return live_group(name) ? EXIT_DONE : report_unknown("group", name, strlen(name), group_names);
}

static enum exit_status parse(struct settings *settings, int argc, char **argv)
{
    static const char *const names[] = {"--json",   "--workload", "--samples", "--work-directory",
                                        "--brief",  "--prepare",  "--binary",  "--baselines",
                                        "--random", "--help",     NULL};
    static const struct option options[] = {{"json", required_argument, NULL, 'j'},
                                            {"workload", required_argument, NULL, 'w'},
                                            {"samples", required_argument, NULL, 's'},
                                            {"work-directory", required_argument, NULL, 'd'},
                                            {"brief", no_argument, NULL, 'b'},
                                            {"prepare", required_argument, NULL, 'p'},
                                            {"binary", required_argument, NULL, 'y'},
                                            {"baselines", required_argument, NULL, 'l'},
                                            {"random", required_argument, NULL, 'r'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    enum exit_status status = EXIT_DONE;
    optind = 0;
    /* The leading "-" keeps the words in order, so argv[word] is the one being read. */
    for (int word = 1, key; !status && (key = getopt_long(argc, argv, "-:h", options, NULL)) != -1; word = optind) {
        switch (key) {
        case 'j': settings->json = optarg; break;
        case 'w': status = pick_workload(settings, optarg); break;
        case 's': status = parse_samples(settings, optarg); break;
        case 'd': settings->directory = optarg; break;
        case 'b': settings->brief = true; break;
        case 'p': settings->prepare = optarg; break;
        case 'y': settings->binary = optarg; break;
        case 'l': settings->baselines = optarg; break;
        case 'r': status = parse_random(settings, optarg); break;
        case 'h': settings->help = true; break;
        case ':': status = report_usage("%s needs a value", argv[word]); break;
        case '?': status = report_unknown("option", argv[word], strlen(argv[word]), names); break;
        default: status = pick_group(settings, optarg);
        }
    }
    for (int i = optind; !status && i < argc; i++)
        status = pick_group(settings, argv[i]);
    if (!status && settings->prepare && (!settings->directory || settings->json || settings->brief))
        status = report_usage("--prepare needs --work-directory, and takes neither --json nor --brief");
    return status;
}

/* Before the work that would be lost. */
static enum exit_status check_paths(const struct settings *settings)
{
    struct diagnostic diagnostic;
    char probe[PATH_MAX];
    if (settings->directory) {
        if (mkdir(settings->directory, 0777) && errno != EEXIST)
            return report_error(EXIT_FAILED, settings->directory, "cannot create it: %s", strerror(errno));
        if (!path_format(probe, "%s/.", settings->directory) || access(probe, R_OK))
            return report_error(EXIT_FAILED, settings->directory, "not a readable directory");
    }
    if (settings->json && output_check(settings->json, &diagnostic))
        return report_error(EXIT_FAILED, settings->json, "%s", diagnostic.message);
    return EXIT_DONE;
}

struct sighting {
    struct gpu gpu;
    struct diagnostic absence; /* Its status is PTXL_OK if there is a GPU. */
};

/* A job's function: the JIT is timed in forks, so this process must not start CUDA yet. */
static bool look_for_gpu(const void *unused, int output)
{
    (void)unused;
    struct sighting sighting = {0};
    sighting.absence.status = gpu_open(NULL, &sighting.gpu, &sighting.absence);
    return !file_write_descriptor(output, &sighting, sizeof sighting);
}

/* Such as "580.65.06": the first word of the kernel module's banner that begins with a number and a dot. */
static void read_driver_release(struct results *results)
{
    struct text banner = {0};
    char *rest = NULL;
    if (!file_read("/proc/driver/nvidia/version", 4096, &banner) && banner.size)
        for (char *word = strtok_r(banner.bytes, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
            if (!results->driver_release[0] && word[strspn(word, "0123456789")] == '.')
                snprintf(results->driver_release, sizeof results->driver_release, "%s", word);
    text_release(&banner);
}

static void describe_gpu(const struct gpu *gpu, struct results *results)
{
    snprintf(results->gpu, sizeof results->gpu, "%s", gpu->name);
    results->driver_version = gpu->driver_version;
    read_driver_release(results);
}

static bool is_full_run(const struct settings *settings)
{
    return !settings->any_named && !settings->any_picked && !settings->brief;
}

static bool compare_random_kernels(const struct settings *settings, struct comparison_totals *totals)
{
    bool is_full = !settings->brief && !settings->any_picked && !settings->baselines;
    long count = settings->random >= 0 ? settings->random : is_full ? USUAL_RANDOM_KERNELS : 0;
    if (count)
        report("comparing %ld random kernels", count);
    return !count || (!random_compare(&(struct comparison){.on_gpu = true, .count = (uint32_t)count}, totals) &&
                      !totals->mismatches);
}

static enum exit_status measure(const struct settings *settings, struct session *session, struct results *results)
{
    struct sighting sighting;
    if (!job_call("looking for a GPU", look_for_gpu, NULL, &sighting, sizeof sighting))
        return EXIT_FAILED;
    if (sighting.absence.status && settings->brief && !settings->named[GROUP_QUICK])
        return report_error(EXIT_DECLINED, NULL, "--brief needs a GPU: %s", sighting.absence.message);

    bool sound = make_ptx(session);
    sound &= measure_lowering(session, !settings->brief);
    if (sighting.absence.status) {
        report("the figures that need a GPU were not measured: %s", sighting.absence.message);
    } else {
        char architecture[16];
        snprintf(architecture, sizeof architecture, "sm_%u", sighting.gpu.sm);
        describe_gpu(&sighting.gpu, results);
        if (session->quick && sighting.gpu.sm != QUICK_SM) {
            report("quick was not measured on the GPU: it needs sm_%d", QUICK_SM);
            session->quick = false;
        }
        if (session->quick && !settings->brief) {
            results->curve.workload = CHARTED_WORKLOAD;
            session->curve = &results->curve;
        }
        sound &= !session->quick || compare_random_kernels(settings, &results->random);
        sound &= session->has_baselines || make_cubins(session, architecture, !settings->brief);
        sound &= measure_on_gpu(session, FIRST_RESULT_THREADS, RUN_THREADS);
        sound &= !session->exec || measure_launch_overhead(results);
    }
    return sound ? EXIT_DONE : EXIT_FAILED;
}

static enum exit_status publish(const struct results *results, const char *json_path)
{
    struct text table = {0}, json = {0};
    struct diagnostic diagnostic;
    enum exit_status status = EXIT_DONE;
    figures_write_table(results, &table);
    figures_write_json(results, &json);
    if (table.failed || json.failed) {
        status = report_no_memory();
    } else {
        fputs(table.bytes, stdout);
        fflush(stdout);
        if (json_path && output_write(json_path, &(struct output_part){json.bytes, json.size}, 1, &diagnostic))
            status = report_error(EXIT_FAILED, json_path, "%s", diagnostic.message);
    }
    text_release(&table);
    text_release(&json);
    return status;
}

/* Unless it is asked for, it is part only of a full run, and only if there is code to take. */
static enum exit_status run_sass(const struct settings *settings, const char *ptxas, struct results *results)
{
    char found[PATH_MAX];
    bool asked = settings->named[GROUP_SASS] || settings->binary;
    if (!asked && !is_full_run(settings))
        return EXIT_DONE;
    if (!settings->binary && !find_sass_binary(ptxas, found)) {
        report("the sass figures were not measured: cuRAND was not found; name other code with --binary FILE");
        return asked ? EXIT_FAILED : EXIT_DONE;
    }
    return measure_sass(settings->binary ? settings->binary : found, ptxas, settings->samples, &results->sass)
               ? EXIT_DONE
               : EXIT_FAILED;
}

/* This and what follows start CUDA in this process. Unless asked for, they are part only of a full run on a GPU. */
static enum exit_status run_auto(const struct settings *settings, struct results *results)
{
    bool asked = settings->named[GROUP_AUTO];
    if (!asked && !is_full_run(settings))
        return EXIT_DONE;
    struct gpu gpu;
    struct diagnostic absence;
    bool suits = !gpu_open(NULL, &gpu, &absence);
    if (suits) {
        describe_gpu(&gpu, results);
        suits = gpu.sm == QUICK_SM;
        gpu_close(&gpu);
    }
    if (!suits)
        return asked ? report_error(EXIT_DECLINED, NULL, "auto is measured on an sm_%d GPU; see 'ptxlab doctor'",
                                    QUICK_SM)
                     : EXIT_DONE;
    return measure_crossovers(settings->brief, settings->samples, results) ? EXIT_DONE : EXIT_FAILED;
}

static enum exit_status run_live(const struct settings *settings, struct results *results)
{
    bool is_full = results->gpu[0] && is_full_run(settings);
    if (!settings->live && !is_full)
        return EXIT_DONE;
    enum exit_status status = measure_live(is_full ? ~0U : settings->live, settings->brief, settings->samples, results);
    if (status == EXIT_DECLINED)
        return report_error(status, NULL, "channel, paging and resident need a GPU; see 'ptxlab doctor'");
    read_driver_release(results);
    return status;
}

static enum exit_status run(const struct settings *settings, struct session *session)
{
    struct results results = {.ptxas_version = session->tools.ptxas_version};
    session->interp = settings->named[GROUP_INTERP] || !settings->any_named;
    session->quick = settings->named[GROUP_QUICK] || !settings->any_named;
    results.has_exec = session->exec = settings->named[GROUP_EXEC] || !settings->any_named;
    results.omits_interp = !session->interp;
    results.omits_quick = !session->quick;
    bool uses_suite = session->interp || session->quick || session->exec;
    for (size_t i = 0; uses_suite && i < SUITE_WORKLOADS; i++)
        if (settings->picked[i] || !settings->any_picked) {
            struct column *column = &results.columns[results.count++];
            column->name = suite[i].name;
            session->subjects[session->count++] = (struct subject){.workload = &suite[i], .figures = column->figures};
        }
    if (settings->prepare)
        return make_ptx(session) && make_cubins(session, settings->prepare, false) ? EXIT_DONE : EXIT_FAILED;

    session->has_baselines = settings->baselines != NULL;
    if (settings->baselines && !figures_read_baselines(&results, settings->baselines))
        return EXIT_FAILED;
    enum exit_status sass_status = run_sass(settings, session->tools.ptxas_path, &results);
    enum exit_status status = uses_suite ? measure(settings, session, &results) : EXIT_DONE;
    if (!status)
        status = sass_status;
    if (!status)
        status = run_auto(settings, &results);
    if (!status)
        status = run_live(settings, &results);
    if (!status && (settings->named[GROUP_BATCH] || is_full_run(settings))) {
        status = measure_batch(settings->brief, settings->samples, &results);
        read_driver_release(&results);
    }
    if (!status && (settings->named[GROUP_STUDIO] || is_full_run(settings)) &&
        !measure_studio(settings->samples, &results))
        status = EXIT_FAILED;
    if (status != EXIT_DECLINED && publish(&results, settings->json))
        status = EXIT_FAILED;
    return status;
}

int bench_main(int argc, char **argv)
{
    struct settings settings = {.samples = 5, .random = -1};
    enum exit_status status = parse(&settings, argc, argv);
    if (!status && settings.help)
        return fputs(help, stdout) < 0;
    if (!status)
        status = check_paths(&settings);
    if (status)
        return status;

    /* A CPU context finds NVIDIA's tools without touching the driver. */
    ptxl_context_options options = {.size = sizeof options, .device = PTXL_DEVICE_CPU, .no_cache = 1};
    ptxl_context *context;
    ptxl_error *error = NULL;
    if (ptxl_context_create(&options, &context, &error))
        return report_library_error(error);
    struct session session = {
        .samples = settings.samples, .directory = settings.directory, .tools.size = sizeof session.tools};
    ptxl_context_describe(context, &session.tools);

    status = run(&settings, &session);

    for (size_t i = 0; i < session.count; i++) {
        text_release(&session.subjects[i].ptx);
        for (size_t build = 0; build < BUILD_COUNT; build++)
            text_release(&session.subjects[i].cubins[build]);
    }
    ptxl_context_free(context);
    return status;
}
