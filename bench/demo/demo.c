/* ptxlab-demo [OUT.png]: draws a picture with a large generated kernel, and shows how long ptxas would have kept it
 * waiting. The picture goes beside the program unless it is named. */
#include "base/clock.h"
#include "base/file.h"
#include "data/output.h"
#include "demo/scene.h"
#include "terminal/progress.h"
#include "terminal/report.h"

#include <png.h>
#include <stdio.h>
#include <stdlib.h>

enum { GPU_SIDE = 1536, CPU_SIDE = 768, BLOCK_WIDTH = 8, BLOCK_HEIGHT = 16 };

struct demo {
    struct text ptx;
    ptxl_context *context;
    ptxl_module *module;
    ptxl_error *error;
    ptxl_engine engine;
    uint32_t side;
    void *pixels;
    double parse_seconds, seconds;
};

static size_t picture_bytes(const struct demo *demo)
{
    return (size_t)demo->side * demo->side * 4;
}

/* Timed from the text to the end of the launch. */
static ptxl_status draw(struct demo *demo, uint64_t pixels)
{
    /* With fmad, ptxl_compile runs ptxas as it usually runs. */
    ptxl_module_options module = {.size = sizeof module, .name = "demo.ptx", .fmad = 1, .architecture = "sm_90"};
    ptxl_launch_options launch = {.size = sizeof launch,
                                  .grid = {demo->side / BLOCK_WIDTH, demo->side / BLOCK_HEIGHT},
                                  .block = {BLOCK_WIDTH, BLOCK_HEIGHT}};
    void *arguments[] = {&pixels, &demo->side};
    double start = clock_seconds();
    ptxl_status status =
        ptxl_module_load(demo->context, demo->ptx.bytes, demo->ptx.size, &module, &demo->module, &demo->error);
    demo->parse_seconds = clock_seconds() - start;
    if (!status)
        status = ptxl_launch(ptxl_module_kernel(demo->module, 0), &launch, arguments, &demo->engine, &demo->error);
    if (!status)
        status = ptxl_synchronize(demo->context, NULL, &demo->error);
    demo->seconds = clock_seconds() - start;
    return status;
}

static ptxl_status render(struct demo *demo)
{
    uint64_t pixels;
    ptxl_status status = ptxl_memory_allocate(demo->context, picture_bytes(demo), &pixels, &demo->error);
    if (status)
        return status;
    progress_begin("drawing", "");
    status = draw(demo, pixels);
    progress_end();
    if (!status)
        status = ptxl_memory_read(demo->context, demo->pixels, pixels, picture_bytes(demo), NULL, &demo->error);
    ptxl_memory_free(demo->context, pixels);
    return status;
}

static enum exit_status save(const struct demo *demo, const char *path)
{
    png_image image = {
        .version = PNG_IMAGE_VERSION, .width = demo->side, .height = demo->side, .format = PNG_FORMAT_RGBA};
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
    void *bytes = malloc(size);
    if (!bytes)
        return report_no_memory();
    struct diagnostic diagnostic;
    enum exit_status status = EXIT_DONE;
    if (!png_image_write_to_memory(&image, bytes, &size, 0, demo->pixels, 0, NULL))
        status = report_error(EXIT_FAILED, path, "%s", image.message);
    else if (output_write(path, &(struct output_part){bytes, size}, 1, &diagnostic))
        status = report_error(EXIT_FAILED, path, "%s", diagnostic.message);
    free(bytes);
    return status;
}

static ptxl_status time_compile(struct demo *demo, ptxl_engine engine, double *seconds)
{
    void *cubin;
    size_t size;
    double start = clock_seconds();
    ptxl_status status = ptxl_compile(demo->module, engine, &cubin, &size, &demo->error);
    *seconds = clock_seconds() - start;
    ptxl_free(cubin);
    return status;
}

static enum exit_status compare_with_ptxas(struct demo *demo)
{
    double quick, seconds;
    if (time_compile(demo, PTXL_ENGINE_QUICK, &quick))
        return report_library_error(demo->error);
    quick += demo->parse_seconds;
    printf("quick         %s to compile it for sm_90\n", duration(quick).text);
    progress_begin("waiting for", "ptxas");
    ptxl_status status = time_compile(demo, PTXL_ENGINE_NATIVE, &seconds);
    progress_end();
    if (status)
        return report_library_error(demo->error);
    printf("ptxas -O3     %s to compile it, %.0f times as long\n", duration(seconds).text, seconds / quick);
    return EXIT_DONE;
}

static size_t count_statements(const struct text *ptx)
{
    size_t count = 0;
    for (size_t i = 0; i < ptx->size; i++)
        count += ptx->bytes[i] == ';';
    return count;
}

static enum exit_status run(struct demo *demo, const char *path)
{
    ptxl_context_options options = {.size = sizeof options, .no_cache = 1, .no_background_compile = 1};
    if (ptxl_context_create(&options, &demo->context, &demo->error))
        return report_library_error(demo->error);
    bool on_gpu = ptxl_context_device(demo->context) == PTXL_DEVICE_GPU;
    demo->side = on_gpu ? GPU_SIDE : CPU_SIDE;
    demo->pixels = malloc(picture_bytes(demo));
    scene_generate(&demo->ptx);
    if (!demo->pixels || demo->ptx.failed)
        return report_no_memory();
    printf("kernel        %zu PTX statements, for a surface of %d spheres\n", count_statements(&demo->ptx),
           SCENE_BEADS);

    if (render(demo))
        return report_library_error(demo->error);
    printf("first result  %s from text to %u x %u pixels, on the %s engine%s\n", duration(demo->seconds).text,
           demo->side, demo->side, ptxl_engine_name(demo->engine), on_gpu ? "" : " (no GPU was found)");
    enum exit_status status = save(demo, path);
    if (!status)
        status = compare_with_ptxas(demo);
    if (!status)
        printf("picture       %s\n", path);
    return status;
}

int main(int argc, char **argv)
{
    if (argc > 2 || (argc == 2 && argv[1][0] == '-'))
        return report_usage("the demo takes only the name of a PNG file to write");
    char folder[PATH_MAX], beside[PATH_MAX];
    path_format(folder, "%s", argv[0]);
    path_to_parent(folder);
    path_format(beside, "%s/demo.png", folder);
    const char *path = argc == 2 ? argv[1] : beside;
    struct diagnostic diagnostic;
    if (output_check(path, &diagnostic))
        return report_error(EXIT_FAILED, path, "%s", diagnostic.message);

    /* Each line is followed by a long wait, so a pipe must not hold it back. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct demo demo = {0};
    enum exit_status status = run(&demo, path);
    ptxl_module_free(demo.module);
    ptxl_context_free(demo.context);
    free(demo.pixels);
    text_release(&demo.ptx);
    return status;
}
