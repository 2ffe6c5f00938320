/* Compares the cpu, interp and quick engines with native, on a GPU. See docs/instructions.md. */
#include "base/clock.h"
#include "base/file.h"
#include "sweep.h"

#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, GPU_FILLING_THREADS = 1 << 19 };

struct machines {
    ptxl_context *gpu, *cpu;
    bool with_interp;
};

static size_t compare_engines(void *user, const struct batch *batch)
{
    const struct machines *machines = user;
    struct output *native = batch_run(batch, machines->gpu, PTXL_ENGINE_NATIVE);
    if (!native)
        return batch->count;
    size_t wrong = compare_engine(batch, machines->cpu, PTXL_ENGINE_CPU, "native", native);
    if (runs_quick(machines->gpu))
        wrong += compare_engine(batch, machines->gpu, PTXL_ENGINE_QUICK, "native", native);
    if (machines->with_interp)
        wrong += compare_interp(batch, machines->gpu, GPU_FILLING_THREADS, "native", native);
    free(native);
    return wrong;
}

static bool sweep(struct machines *machines, const ptxl_description *gpu)
{
    double start = clock_seconds();
    struct probes probes;
    probes_list(&probes, gpu->gpu_sm);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < probes.list.count; i++)
        if (!is_far_field(&probes.list.items[i]))
            probes.list.items[kept++] = probes.list.items[i];
    probes.list.count = kept;
    size_t wrong = batches_check(probes.list.items, probes.list.count, compare_engines, machines);
    size_t cases = 0;
    for (uint32_t i = 0; i < probes.list.count; i++)
        cases += probes.list.items[i].cases;
    printf("%s: %u variants, %u probes, %zu cases, %.1f s; %zu probes differ from native\n", gpu->gpu_name,
           probes.opcodes.count, probes.list.count, cases, clock_seconds() - start, wrong);
    probes_release(&probes);
    return wrong == 0;
}

/* ---- Recording the sample ---- */

struct recording {
    ptxl_context *gpu;
    struct probes probes;
    struct text *lines; /* For each probe. */
};

static size_t record_batch(void *user, const struct batch *batch)
{
    const struct recording *recording = user;
    struct text *lines = recording->lines + (batch->probes - recording->probes.list.items);
    struct output *outputs = batch_run(batch, recording->gpu, PTXL_ENGINE_NATIVE);
    if (!outputs)
        return 1;
    for (size_t i = 0; i < batch->count; i++)
        sample_write(&lines[i], &batch->probes[i], batch->inputs + i * batch->cases, outputs + i * batch->cases);
    free(outputs);
    return 0;
}

static bool save(const struct recording *recording, const ptxl_description *gpu, const char *folder, unsigned file)
{
    struct text text = {0};
    text_format(&text, SAMPLE_HEADER "# Recorded by `sweep_gpu_test --record` on the native engine: %s, CUDA %u.%u.\n",
                gpu->gpu_name, gpu->driver_version / 1000, gpu->driver_version % 1000 / 10);
    for (uint32_t i = 0; i < recording->probes.list.count; i++)
        if (sample_file(&recording->probes.list.items[i]) == file)
            text_put(&text, recording->lines[i].bytes);
    char path[PATH_MAX];
    checked(text.failed || !path_format(path, "%s/%s", folder, sample_files[file]) ? NULL : path);
    int error = file_write(path, text.bytes, text.size);
    if (error)
        printf("cannot write %s: %s\n", path, strerror(error));
    text_release(&text);
    return !error;
}

static bool record(ptxl_context *context, const ptxl_description *gpu, const char *folder)
{
    struct recording recording = {.gpu = context};
    sample_list(&recording.probes);
    uint32_t count = recording.probes.list.count;
    recording.lines = checked(calloc(count, sizeof *recording.lines));
    bool done = batches_check(recording.probes.list.items, count, record_batch, &recording) == 0;
    for (unsigned file = 0; done && file < SAMPLE_FILE_COUNT; file++)
        done = save(&recording, gpu, folder, file);
    for (uint32_t i = 0; i < count; i++)
        text_release(&recording.lines[i]);
    free(recording.lines);
    probes_release(&recording.probes);
    return done;
}

int main(int argc, char **argv)
{
    bool recording = argc == 3 && !strcmp(argv[1], "--record"),
         no_interp = argc == 2 && !strcmp(argv[1], "--no-interp");
    if (argc > 1 && !recording && !no_interp) {
        printf("usage: %s [--no-interp | --record FOLDER]\n", argv[0]);
        return EXIT_USAGE;
    }
    struct machines machines = {context_open(PTXL_DEVICE_GPU), NULL, !no_interp};
    if (!machines.gpu)
        return EXIT_SKIPPED;
    machines.cpu = checked(context_open(PTXL_DEVICE_CPU));
    ptxl_description gpu = {.size = sizeof gpu};
    ptxl_context_describe(machines.gpu, &gpu);
    bool passed = recording ? record(machines.gpu, &gpu, argv[2]) : sweep(&machines, &gpu);
    ptxl_context_free(machines.cpu);
    ptxl_context_free(machines.gpu);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
