/* Holds cpu and quick-cpu to the digests that were recorded on a GPU. Approximate variants have rows, for cases_test.
 * `--native N` holds native to one in N of them, at -O3 and -O0. On the simulated driver that tests the emulator. */
#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "sweep.h"

#include <stdlib.h>
#include <string.h>

struct sample {
    struct text text;
    ARRAY(char *) lines; /* Sorted, without comments. */
    ptxl_context *context;
    unsigned long native_one_in; /* 0 for the engines on the CPU. */
};

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool read_sample(struct sample *sample)
{
    for (unsigned file = 0; file < SAMPLE_FILE_COUNT; file++) {
        char path[PATH_MAX];
        size_t start = sample->text.size;
        if (!strstr(sample_files[file], ".digests"))
            continue;
        if (!path_format(path, SAMPLE_FOLDER "/%s", sample_files[file]) || file_read(path, 1 << 20, &sample->text) ||
            !begins_with(sample->text.bytes + start, SAMPLE_HEADER)) {
            printf("%s is missing, or does not begin with: " SAMPLE_HEADER, path);
            return false;
        }
    }
    for (char *rest = sample->text.bytes, *line; (line = strsep(&rest, "\n"));)
        if (*line && *line != '#')
            checked(ARRAY_PUSH(&sample->lines, line) ? sample : NULL);
    if (sample->lines.items)
        qsort(sample->lines.items, sample->lines.count, sizeof *sample->lines.items, compare_lines);
    return sample->lines.count > 0;
}

static size_t check_engine(const struct sample *sample, const struct batch *batch, ptxl_engine engine)
{
    struct output *outputs = batch_run(batch, sample->context, engine);
    size_t wrong = !outputs;
    for (size_t i = 0; outputs && i < batch->count; i++) {
        struct text line = {0};
        sample_write(&line, &batch->probes[i], batch->inputs + i * batch->cases, outputs + i * batch->cases);
        line.bytes[line.size - 1] = '\0';
        if (!bsearch(&line.bytes, sample->lines.items, sample->lines.count, sizeof line.bytes, compare_lines)) {
            printf("%s gives `%s`, which the hardware did not; sweep_gpu_test shows the operands\n",
                   ptxl_engine_name(engine), line.bytes);
            wrong++;
        }
        text_release(&line);
    }
    free(outputs);
    return wrong;
}

static size_t check_batch(void *user, const struct batch *batch)
{
    const struct sample *sample = user;
    if (sample->native_one_in) {
        struct batch unoptimized = *batch;
        unoptimized.ptxas_option = "-O0";
        return check_engine(sample, batch, PTXL_ENGINE_NATIVE) + check_engine(sample, &unoptimized, PTXL_ENGINE_NATIVE);
    }
    return check_engine(sample, batch, PTXL_ENGINE_CPU) + check_engine(sample, batch, PTXL_ENGINE_QUICK_CPU);
}

static bool check_sample(struct sample *sample)
{
    struct probes probes;
    sample_list(&probes);
    struct random random = {1};
    uint32_t exact = 0, chosen = 0;
    for (uint32_t i = 0; i < probes.list.count; i++) {
        struct probe probe = probes.list.items[i];
        exact += !is_approximate(probe.opcode);
        /* Comparisons are most of the variants, and have few instructions between them. */
        bool common = probe.opcode->op == IR_OP_SET || probe.opcode->op == IR_OP_SETP;
        uint64_t one_in = sample->native_one_in * (common ? sample->native_one_in : 1);
        if (!is_approximate(probe.opcode) && (!one_in || random_next(&random) % one_in == 0))
            probes.list.items[chosen++] = probe;
    }
    size_t wrong = batches_check(probes.list.items, chosen, check_batch, sample);
    printf("%u probes, %u digests, %zu wrong\n", chosen, sample->lines.count, wrong);
    probes_release(&probes);
    return wrong == 0 && exact == sample->lines.count;
}

int main(int argc, char **argv)
{
    bool native = argc == 3 && strcmp(argv[1], "--native") == 0;
    struct sample sample = {.context = context_open(native ? PTXL_DEVICE_GPU : PTXL_DEVICE_CPU),
                            .native_one_in = native ? strtoul(argv[2], NULL, 10) : 0};
    if (!sample.context)
        return native ? EXIT_SKIPPED : EXIT_FAILURE;
    bool passed = read_sample(&sample) && check_sample(&sample);
    ptxl_context_free(sample.context);
    free(sample.lines.items);
    text_release(&sample.text);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
