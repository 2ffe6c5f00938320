/* Holds cpu and quick-cpu to the digests that were recorded on a GPU. Approximate variants have rows, for cases_test.
 */
#include "base/file.h"
#include "sweep.h"

#include <stdlib.h>
#include <string.h>

struct sample {
    struct text text;
    ARRAY(char *) lines; /* Sorted, without comments. */
    ptxl_context *cpu;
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
            strncmp(sample->text.bytes + start, SAMPLE_HEADER, strlen(SAMPLE_HEADER)) != 0) {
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
    struct output *outputs = batch_run(batch, sample->cpu, engine);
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

static size_t check_batch(void *sample, const struct batch *batch)
{
    return check_engine(sample, batch, PTXL_ENGINE_CPU) + check_engine(sample, batch, PTXL_ENGINE_QUICK_CPU);
}

static bool check_sample(struct sample *sample)
{
    struct probes probes;
    sample_list(&probes);
    uint32_t exact = 0;
    for (uint32_t i = 0; i < probes.list.count; i++)
        if (!is_approximate(probes.list.items[i].opcode))
            probes.list.items[exact++] = probes.list.items[i];
    size_t wrong = batches_check(probes.list.items, exact, check_batch, sample);
    printf("%u probes, %u digests, %zu wrong\n", exact, sample->lines.count, wrong);
    probes_release(&probes);
    return wrong == 0 && exact == sample->lines.count;
}

int main(void)
{
    struct sample sample = {.cpu = checked(context_open(PTXL_DEVICE_CPU))};
    bool passed = read_sample(&sample) && check_sample(&sample);
    ptxl_context_free(sample.cpu);
    free(sample.lines.items);
    text_release(&sample.text);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
