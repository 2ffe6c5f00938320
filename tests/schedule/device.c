#include "schedule/device.h"

#include "base/numbers.h"
#include "driver/driver.h"

#include <stdio.h>
#include <stdlib.h>

static struct gpu gpu;
static bool pushed;

static void check(cuda_result result, const char *action)
{
    struct diagnostic diagnostic;
    if (driver_check(gpu.driver, result, action, &diagnostic) != PTXL_OK)
        fail_msg("%s", diagnostic.message);
}

void device_open(void)
{
    struct diagnostic diagnostic = {.message = "it is not sm_90"};
    if (gpu_open(NULL, &gpu, &diagnostic) != PTXL_OK || gpu.sm != 90 ||
        gpu_enter(&gpu, &pushed, &diagnostic) != PTXL_OK) {
        fprintf(stderr, "skipped for want of a GPU: %s\n", diagnostic.message);
        exit(EXIT_SKIPPED);
    }
    printf("on %s\n", gpu.name);
}

void device_close(void)
{
    gpu_leave(&gpu, pushed);
    gpu_close(&gpu);
}

void device_run(const void *cubin, const char *kernel, ptxl_launch_options shape, struct device_buffer input,
                struct device_buffer output, void *value)
{
    const struct driver *driver = gpu.driver;
    cuda_module module;
    cuda_function function;
    uint64_t in, out;
    check(driver->module_load(&module, cubin), "loading");
    check(driver->module_function(&function, module, kernel), "finding the kernel");
    check(driver->allocate(&in, input.size), "allocating");
    check(driver->allocate(&out, output.size), "allocating");
    check(driver->copy_to_device_async(in, input.bytes, input.size, NULL), "copying");
    check(driver->set_bytes_async(out, 0, output.size, NULL), "clearing");
    check(driver->launch(function, MAX(shape.grid[0], 1), MAX(shape.grid[1], 1), 1, MAX(shape.block[0], 1),
                         MAX(shape.block[1], 1), 1, shape.shared_bytes, NULL, (void *[]){&in, &out, value}, NULL),
          "launching");
    check(driver->copy_to_host_async(output.bytes, out, output.size, NULL), "copying");
    check(driver->stream_synchronize(NULL), "running");
    check(driver->free(in), "freeing");
    check(driver->free(out), "freeing");
    check(driver->module_unload(module), "unloading");
}

void device_run_listing(const struct listing *listing, struct device_buffer output)
{
    struct diagnostic diagnostic;
    uint32_t count = listing->instructions.count;
    struct sass_word *words = calloc(count, sizeof *words);
    assert_non_null(words);
    for (uint32_t i = 0; i < count; i++)
        if (sass_encode(&listing->instructions.items[i], (uint64_t)i * SASS_WORD_SIZE, &words[i], &diagnostic) !=
            PTXL_OK)
            fail_msg("instruction %u: %s", i, diagnostic.message);

    uint32_t table[DEVICE_TABLE_WORDS];
    for (uint32_t i = 0; i < DEVICE_TABLE_WORDS; i++)
        table[i] = 16 * (i % 31);
    struct cubin_parameter parameters[] = {
        {.offset = 0, .size = 8}, {.offset = 8, .size = 8}, {.offset = 16, .size = sizeof table}};
    struct cubin_function function = {
        .name = "listing",
        .is_kernel = true,
        .code = {.bytes = (const uint8_t *)words, .size = (uint64_t)count * SASS_WORD_SIZE},
        .registers = listing->register_count,
        .shared_bytes = CUBIN_RESERVED_SHARED_BYTES + DEVICE_SHARED_BYTES,
        .shared_alignment = 16,
        .parameters = {.items = parameters, .count = COUNT_OF(parameters)},
    };
    struct cubin cubin = {.sm = 90, .functions = {.items = &function, .count = 1}};
    struct text file = {0};
    if (cubin_write(&cubin, &file, &diagnostic) != PTXL_OK)
        fail_msg("%s", diagnostic.message);
    device_run(file.bytes, function.name, (ptxl_launch_options){.block = {32}},
               (struct device_buffer){table, sizeof table}, output, table);
    text_release(&file);
    free(words);
}
