/* Draws a kernel's output twenty times a second, and takes in each change to its file as it is saved. The interpreter
 * never leaves the GPU, and a mistake in the file leaves the last good program running.
 *
 *   cc live_edit.c -lptxlab -o live_edit && ./live_edit wave.ptx [FRAMES] */
#include <ptxlab/resident.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { WIDTH = 64, MAX_SOURCE_BYTES = 1 << 20 };

static char source[MAX_SOURCE_BYTES];
static size_t source_size;

/* Reads the file, and says whether it has changed. */
static int reread(const char *path)
{
    static char fresh[MAX_SOURCE_BYTES];
    FILE *file = fopen(path, "rb");
    if (!file)
        return 0;
    size_t size = fread(fresh, 1, sizeof fresh, file);
    fclose(file);
    if (size == 0 || (size == source_size && memcmp(fresh, source, size) == 0))
        return 0;
    memcpy(source, fresh, source_size = size);
    return 1;
}

static void draw(const float *heights)
{
    for (int i = 0; i < WIDTH; i++)
        putchar(" .:-=+*#%@"[heights[i] >= 1 ? 9 : heights[i] > -1 ? (int)(4.99 * (heights[i] + 1)) : 0]);
    putchar('\n');
    fflush(stdout);
}

static int complain(ptxl_error *error)
{
    fprintf(stderr, "%s\n", ptxl_error_text(error));
    ptxl_error_free(error);
    return 1;
}

int main(int argc, char **argv)
{
    if (argc < 2 || !reread(argv[1])) {
        fprintf(stderr, "usage: live_edit FILE.ptx [FRAMES], where FILE.ptx is like wave.ptx\n");
        return 2;
    }
    static float heights[WIDTH];
    ptxl_resident_options patient = {.size = sizeof patient, .workers = 1, .idle_seconds = 1};
    ptxl_module_options named = {.size = sizeof named, .name = argv[1]};
    ptxl_context *context;
    ptxl_resident *resident;
    ptxl_resident_program *program;
    ptxl_error *error;
    uint64_t address;
    if (ptxl_context_create(NULL, &context, &error) ||
        ptxl_memory_register(context, heights, sizeof heights, &address, &error) ||
        ptxl_resident_create(context, &patient, &resident, &error) ||
        ptxl_resident_add(resident, source, source_size, &named, NULL, &program, &error))
        return complain(error);

    ptxl_launch_options row = {.size = sizeof row, .block = {WIDTH}};
    for (uint32_t frame = 0; argc < 3 || frame < strtoul(argv[2], NULL, 10); frame++) {
        if (reread(argv[1]) && ptxl_resident_replace(program, source, source_size, &named, &error))
            complain(error);
        ptxl_job job;
        if (ptxl_resident_submit(program, &row, (void *[]){&address, &frame}, &job, &error) ||
            ptxl_resident_wait(resident, job, 10, &error))
            return complain(error);
        draw(heights);
        usleep(50000);
    }

    ptxl_resident_program_free(program);
    ptxl_resident_free(resident);
    ptxl_context_free(context);
    return 0;
}
