/* Usage: write_sweep FOLDER. Writes the instruction sweep's kernels there as PTX files, for tools/sass_table. */
#include "base/file.h"
#include "sweep/sweep.h"

#include <stdlib.h>

struct destination {
    const char *folder;
    const struct probe *first;
};

static size_t write_batch(void *user, const struct batch *batch)
{
    const struct destination *destination = user;
    struct text ptx = {0};
    kernel_write(batch, &ptx);
    char path[PATH_MAX];
    bool failed = ptx.failed ||
                  !path_format(path, "%s/%td.ptx", destination->folder, batch->probes - destination->first) ||
                  file_write(path, ptx.bytes, ptx.size);
    text_release(&ptx);
    return failed;
}

int main(int count, char **arguments)
{
    if (count != 2) {
        fputs("usage: write_sweep FOLDER\n", stderr);
        return EXIT_FAILURE;
    }
    struct probes probes;
    probes_list(&probes, SAMPLE_SM);
    for (uint32_t i = 0; i < probes.list.count; i++)
        probes.list.items[i].cases = 1;
    struct destination destination = {arguments[1], probes.list.items};
    size_t failures = batches_check(probes.list.items, probes.list.count, write_batch, &destination);
    probes_release(&probes);
    if (failures)
        fprintf(stderr, "cannot write to %s\n", destination.folder);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
