/* Every PTX file inside NVIDIA's installed libraries is accepted, and a sample of them prints to a fixed point. */
#include "helpers.h"

#include "base/file.h"
#include "base/random.h"
#include "cubin/fatbin.h"
#include "ir/layout.h"
#include "support/libraries.h"

#include <stdio.h>
#include <unistd.h>

#ifdef SANITIZED
enum { PARSE_ONE_IN = 12 };
#else
enum { PARSE_ONE_IN = 1 };
#endif
enum { PRINT_ONE_IN = 8, MOST_PRINTED_BYTES = 8 << 20 };

struct tally {
    size_t files, bytes, kernels, modelled_kernels, rejected;
};

static bool is_modelled(const struct ir_module *module, const struct ir_function *function)
{
    for (uint32_t i = 0; i < function->instructions.count; i++)
        if (module->opcodes.items[function->instructions.items[i].opcode].properties & IR_NATIVE_ONLY)
            return false;
    return !function->native_only;
}

static void count_kernels(const struct ir_module *module, struct tally *tally)
{
    for (uint32_t kernel = 0; kernel < module->functions.count; kernel++) {
        if (!module->functions.items[kernel].is_kernel || !module->functions.items[kernel].is_defined)
            continue;
        struct ir_layout layout;
        struct diagnostic diagnostic;
        assert_int_equal(ir_layout_kernel(module, kernel, &layout, &diagnostic), PTXL_OK);
        bool modelled = true;
        for (uint32_t i = 0; i < layout.functions.count; i++)
            modelled = modelled && is_modelled(module, &module->functions.items[layout.functions.items[i]]);
        tally->kernels++;
        tally->modelled_kernels += modelled;
        ir_layout_release(&layout);
    }
}

static void check_fixed_point(const struct ir_module *module)
{
    struct text once = must_print(module, (struct ptx_print_options){.kernel = IR_NO_INDEX});
    struct text twice = reprint(once.bytes);
    assert_same_text(once.bytes, twice.bytes);
    text_release(&once);
    text_release(&twice);
}

static void check_entry(const struct fatbin_entry *entry, uint32_t index, bool print, struct tally *tally)
{
    char *text;
    size_t size;
    struct ir_module *module;
    struct diagnostic diagnostic;
    assert_int_equal(fatbin_unpack(entry, &text, &size, &diagnostic), PTXL_OK);
    tally->files++;
    tally->bytes += size;
    if (ptx_parse(text, size, &module, &diagnostic) == PTXL_OK) {
        count_kernels(module, tally);
        if (print && size < MOST_PRINTED_BYTES)
            check_fixed_point(module);
    } else {
        tally->rejected++;
        print_error("entry %u:%u:%u: %s\n", index, diagnostic.line, diagnostic.column, diagnostic.message);
    }
    ir_module_free(module);
    free(text);
}

static void accepts_library(void **state)
{
    struct library library = library_open(*state);
    fatbin_entries entries = library.entries;
    struct tally tally = {0};
    struct random random = {2};
    for (uint32_t i = 0; i < entries.count; i++)
        if (entries.items[i].kind == FATBIN_PTX && (random_next(&random) % PARSE_ONE_IN == 0 || tally.files == 0))
            check_entry(&entries.items[i], i, random_next(&random) % PRINT_ONE_IN == 0, &tally);
    print_message("%zu files, %zu MB; %zu of %zu kernels need nothing that only native has\n", tally.files,
                  tally.bytes / 1000000, tally.modelled_kernels, tally.kernels);
    library_close(&library);
    assert_int_equal(tally.rejected, 0);
    assert_true(tally.files > 0 && tally.bytes > 0);
}

#define LIBRARY(name)                           \
    {                                           \
        name, accepts_library, NULL, NULL, name \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {LIBRARY("curand"), LIBRARY("cublas"), LIBRARY("cublasLt"), LIBRARY("cusparse")};
    for (size_t i = 0; i < COUNT_OF(tests); i++)
        library_require(tests[i].name);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
