#include "fuzz/exercise.h"

#include "base/numbers.h"

#include <string.h>

enum { MOST_KERNELS = 3, MOST_PARAMETERS = 64, PARAMETER_WORDS = 4096, BUFFER_BYTES = 16384 };

bool succeeded(ptxl_status status, ptxl_error **error)
{
    if (!status)
        return true;
    REQUIRE(ptxl_error_status(*error) == status && *ptxl_error_message(*error) && *ptxl_error_text(*error));
    ptxl_error_free(*error);
    return false;
}

bool must_succeed(const char *what, ptxl_status status, ptxl_error **error)
{
    if (status && status != PTXL_ERROR_MEMORY)
        fuzz_fail("%s: %s", what, ptxl_error_text(*error));
    return succeeded(status, error);
}

static void drop_output(void *user, const char *text, size_t size)
{
    (void)user;
    REQUIRE(text || !size);
}

static ptxl_context *context(void)
{
    static ptxl_context *opened;
    ptxl_context_options options = {sizeof options, PTXL_DEVICE_CPU, .no_cache = 1, .output = drop_output};
    REQUIRE(opened || !ptxl_context_create(&options, &opened, NULL));
    return opened;
}

ptxl_module *exercise_load(const void *source, size_t size, ptxl_language language)
{
    ptxl_module_options options = {sizeof options, .language = language, .line_info = size % 2,
                                   .max_registers = size % 3 ? 0 : 32};
    ptxl_module *module;
    ptxl_error *error;
    return succeeded(ptxl_module_load(context(), source, size, &options, &module, &error), &error) ? module : NULL;
}

static void launch(ptxl_kernel *kernel, ptxl_engine engine, uint64_t buffer)
{
    static uint64_t words[PARAMETER_WORDS];
    uint64_t small = 5;
    void *arguments[MOST_PARAMETERS];
    ptxl_error *error;
    REQUIRE(ptxl_kernel_display_name(kernel));
    for (size_t i = 0; i < ptxl_kernel_parameter_count(kernel); i++) {
        size_t size = ptxl_kernel_parameter_size(kernel, i);
        REQUIRE(ptxl_kernel_parameter_name(kernel, i) && ptxl_kernel_parameter_type(kernel, i));
        if (i == MOST_PARAMETERS || size > sizeof words)
            return;
        for (size_t word = 0; word < size / sizeof *words; word++)
            words[word] = buffer;
        arguments[i] = size < sizeof *words ? &small : words;
    }
    ptxl_launch_options options = {sizeof options, .block = {35}, .shared_bytes = 256, .engine = engine,
                                   .timeout_seconds = EXERCISE_SECONDS};
    succeeded(ptxl_launch(kernel, &options, arguments, NULL, &error), &error);
}

void exercise_kernels(ptxl_module *module, ptxl_engine engine)
{
    uint64_t buffer;
    REQUIRE(!ptxl_memory_allocate(context(), BUFFER_BYTES, &buffer, NULL));
    for (size_t i = 0; i < MIN(ptxl_module_kernel_count(module), MOST_KERNELS); i++)
        launch(ptxl_module_kernel(module, i), engine, buffer);
    ptxl_memory_free(context(), buffer);
}

static void require_same_code(const ptxl_cubin *first, const ptxl_cubin *second)
{
    REQUIRE(ptxl_cubin_function_count(first) == ptxl_cubin_function_count(second));
    for (size_t i = 0; i < ptxl_cubin_function_count(first); i++) {
        ptxl_function_description one = {.size = sizeof one}, other = {.size = sizeof other};
        ptxl_cubin_describe_function(first, i, &one);
        ptxl_cubin_describe_function(second, i, &other);
        REQUIRE(strcmp(one.name, other.name) == 0 && one.parameter_bytes == other.parameter_bytes);
        /* The assembler pads what the disassembler leaves out. */
        size_t size = MIN(one.code_bytes, other.code_bytes);
        REQUIRE(!size || memcmp(one.code, other.code, size) == 0);
    }
}

void exercise_cubin(const ptxl_cubin *cubin, bool is_ours)
{
    ptxl_cubin_options lenient = {sizeof lenient, .allow_hazards = 1};
    ptxl_cubin *again = NULL;
    ptxl_error *error;
    char *text;
    size_t size;
    succeeded(ptxl_cubin_check(cubin, NULL, &error), &error);
    if (!succeeded(ptxl_cubin_disassemble(cubin, NULL, &text, &size, &error), &error))
        return;
    ptxl_status status = ptxl_cubin_assemble(text, size, &lenient, &again, &error);
    if (is_ours ? must_succeed("assembling the disassembly", status, &error) : succeeded(status, &error))
        require_same_code(cubin, again);
    ptxl_cubin_free(again);
    ptxl_free(text);
}
