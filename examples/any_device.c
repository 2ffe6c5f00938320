/* Runs scale.ptx on the GPU if there is one, else on the CPU, and reads a variable of the module.
 *
 *     cc any_device.c $(pkg-config --cflags --libs ptxlab) && ./a.out scale.ptx */
#include <ptxlab/ptxlab.h>

#include <stdio.h>

static int scale(ptxl_context *context, ptxl_module *module, uint64_t buffer, ptxl_error **error)
{
    float values[] = {1, 2, 3, 4};
    float factor = 1.5F;
    uint32_t count = 4;
    uint32_t launches;
    ptxl_kernel *kernel;
    ptxl_engine engine;
    ptxl_launch_options options = {.size = sizeof options, .block = {32}};

    if (ptxl_module_find_kernel(module, "scale", &kernel, error) ||
        ptxl_memory_write(context, buffer, values, sizeof values, NULL, error) ||
        ptxl_launch(kernel, &options, (void *[]){&buffer, &factor, &count}, &engine, error) ||
        ptxl_memory_read(context, values, buffer, sizeof values, NULL, error) ||
        ptxl_module_read_variable(module, "launches", 0, &launches, sizeof launches, NULL, error))
        return 1;
    printf("%g %g %g %g after %u launch on %s\n", values[0], values[1], values[2], values[3], launches,
           ptxl_engine_name(engine));
    return 0;
}

int main(int argc, char **argv)
{
    ptxl_context *context = NULL;
    ptxl_module *module = NULL;
    ptxl_error *error = NULL;
    uint64_t buffer = 0;
    int failed = ptxl_context_create(NULL, &context, &error) ||
                 ptxl_module_load_file(context, argc > 1 ? argv[1] : "scale.ptx", NULL, &module, &error) ||
                 ptxl_memory_allocate(context, 4 * sizeof(float), &buffer, &error) ||
                 scale(context, module, buffer, &error);
    if (failed)
        fprintf(stderr, "%s\n", ptxl_error_text(error));
    ptxl_error_free(error);
    ptxl_memory_free(context, buffer);
    ptxl_module_free(module);
    ptxl_context_free(context);
    return failed;
}
