/* Quick compiles the kernels in the PTX of NVIDIA's installed libraries, or declines them by name, and what it writes
 * has no hazard. A kernel is judged by its instructions, whatever its .target.
 *
 * With no argument it takes a seeded sample. --all takes every kernel, for docs/corpus.md. */
#include "base/numbers.h"
#include "base/text.h"
#include "interp/interp.h"
#include "ptx/ptx.h"
#include "quick/image.h"
#include "sass/program.h"
#include "support/harness.h"
#include "support/libraries.h"

#include <stdio.h>
#include <stdlib.h>

enum { SAMPLED_BYTES = 3 << 20, BLOCK_THREADS = 128, SAMPLED_LIBRARIES = 4, LEAST_PERCENT = 95 };

struct reason {
    char text[200];
    size_t kernels;
};

/* A plain kernel has no tensor, texture or TMA instruction. */
struct tally {
    size_t kernels, taken, plain, plain_taken, plain_interpreted, instructions, failures;
};

static ARRAY(struct reason) reasons;
static struct tally total;

static bool is_special_unit(const struct ir_opcode *opcode)
{
    static const char *const prefixes[] = {
        "mma",  "wmma", "wgmma", "tcgen05", "ldmatrix",  "stmatrix",      "movmatrix",           "tex", "tld4", "txq",
        "suld", "sust", "sured", "suq",     "tensormap", "cp.async.bulk", "cp.reduce.async.bulk"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (begins_with(opcode->spelling, prefixes[i]))
            return true;
    return false;
}

static bool is_plain(const struct ir_module *module, const struct ir_layout *layout, const bool *special)
{
    for (uint32_t i = 0; i < layout->functions.count; i++) {
        const struct ir_function *function = &module->functions.items[layout->functions.items[i]];
        for (uint32_t at = 0; at < function->instructions.count; at++)
            if (special[function->instructions.items[at].opcode])
                return false;
    }
    return true;
}

static void count_reason(bool plain, const char *message)
{
    struct reason reason = {.kernels = 1};
    snprintf(reason.text, sizeof reason.text, "%s: %.160s", plain ? "plain" : "other", message);
    for (uint32_t i = 0; i < reasons.count; i++)
        if (strcmp(reasons.items[i].text, reason.text) == 0) {
            reasons.items[i].kernels++;
            return;
        }
    assert_true(ARRAY_PUSH(&reasons, reason));
}

static void report_hazard(void *kernel, const struct diagnostic *hazard)
{
    total.failures++;
    print_error("%s: %s\n", (const char *)kernel, hazard->message);
}

static bool is_taken(ptxl_status status, const char *engine, const char *kernel, bool plain,
                     const struct diagnostic *diagnostic)
{
    if (status == PTXL_ERROR_DECLINED) {
        count_reason(plain, diagnostic->message);
    } else if (status) {
        total.failures++;
        print_error("%s, line %u, on %s: %s\n", kernel, diagnostic->line, engine, diagnostic->message);
    }
    return !status;
}

static void try_kernel(const struct engine_kernel *kernel, bool plain)
{
    char *name = (char *)kernel->module->functions.items[kernel->function].name;
    struct cubin cubin = {0};
    struct quick_statistics statistics = {0};
    struct diagnostic diagnostic;
    ptxl_status status = quick_image_for_launch(kernel, &(struct quick_options){0}, &cubin, &statistics, &diagnostic);
    if (!status)
        status = sass_check_cubin(&cubin, &(struct sass_listener){report_hazard, name}, &diagnostic);
    cubin_release(&cubin);
    bool taken = is_taken(status, "quick", name, plain, &diagnostic);
    total.kernels++;
    total.taken += taken;
    total.instructions += statistics.instructions;
    if (!plain)
        return;
    total.plain++;
    total.plain_taken += taken;
    status = interp_lower_offline(kernel->module, kernel->function, BLOCK_THREADS, NULL, &diagnostic);
    total.plain_interpreted += is_taken(status, "interp", name, plain, &diagnostic);
}

static void try_module(void *user, char *text, size_t size)
{
    (void)user;
    struct ir_module *module;
    struct diagnostic diagnostic;
    assert_int_equal(ptx_parse(text, size, &module, &diagnostic), PTXL_OK);
    module->target = QUICK_SM;
    uint64_t *addresses = calloc(module->variables.count + 1, sizeof *addresses);
    bool *special = calloc(module->opcodes.count + 1, sizeof *special);
    assert_true(addresses && special);
    for (uint32_t i = 0; i < module->opcodes.count; i++)
        special[i] = is_special_unit(&module->opcodes.items[i]);
    for (uint32_t i = 0; i < module->functions.count; i++) {
        if (!module->functions.items[i].is_kernel || !module->functions.items[i].is_defined)
            continue;
        struct ir_layout layout;
        assert_int_equal(ir_layout_kernel(module, i, &layout, &diagnostic), PTXL_OK);
        try_kernel(&(struct engine_kernel){module, i, &layout, addresses, 0}, is_plain(module, &layout, special));
        ir_layout_release(&layout);
    }
    free(special);
    free(addresses);
    ir_module_free(module);
}

static int by_kernels(const void *a, const void *b)
{
    size_t first = ((const struct reason *)a)->kernels, second = ((const struct reason *)b)->kernels;
    return (first < second) - (first > second);
}

static void print_tally(const char *name, struct tally before)
{
#define GAIN(field) (total.field - before.field)
    print_message("%s: quick takes %zu of %zu kernels, in %zu instructions; of the %zu plain ones, quick takes %zu and "
                  "interp %zu\n",
                  name, GAIN(taken), GAIN(kernels), GAIN(instructions), GAIN(plain), GAIN(plain_taken),
                  GAIN(plain_interpreted));
#undef GAIN
}

static void compiles_the_libraries(void **state)
{
    static const char *const names[] = {
        "curand",
        "cublas",
        "cusparse",
        "cusolver",
        "cusolverMg",
        "cublasLt",
        "nccl",
        "cudnn_ops",
        "cudnn_adv",
        "cudnn_cnn",
        "cudnn_engines_precompiled",
        "cudnn_engines_runtime_compiled",
    };
    bool takes_all = *(bool *)*state;
    for (size_t i = 0; i < (takes_all ? COUNT_OF(names) : SAMPLED_LIBRARIES); i++) {
        char path[PATH_MAX];
        struct tally before = total;
        if (!library_find(names[i], path))
            continue;
        library_sample(names[i], FATBIN_PTX, takes_all ? SIZE_MAX : SAMPLED_BYTES, try_module, NULL);
        print_tally(names[i], before);
    }
    print_tally("all", (struct tally){0});
    if (reasons.count)
        qsort(reasons.items, reasons.count, sizeof *reasons.items, by_kernels);
    for (uint32_t i = 0; i < reasons.count; i++)
        print_message("%7zu  %s\n", reasons.items[i].kernels, reasons.items[i].text);
    free(reasons.items);
    assert_int_equal(total.failures, 0);
    assert_true(total.plain > 0);
    assert_true(MIN(total.plain_taken, total.plain_interpreted) * 100 >= total.plain * LEAST_PERCENT);
}

int main(int count, char **words)
{
    bool takes_all = count > 1 && strcmp(words[1], "--all") == 0;
    library_require("curand");
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(compiles_the_libraries, &takes_all)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
