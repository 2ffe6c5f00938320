#include "ptxlab/vm.h"

#include "base/numbers.h"
#include "base/suggest.h"
#include "batch/batch.h"
#include "batch/vm_kernel.h"
#include "ptx/ptx.h"
#include "runtime/sized.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_FUNCTIONS = 256 - PTXL_VM_FIRST_FUNCTION,
    MAX_VALUE_BITS = 256,
    DEFAULT_STEPS = 1 << 16,
    DEFAULT_DEPTH = 64,
    BLOCKS_PER_MULTIPROCESSOR = 8,
    SPILL_BYTES = 256 << 20,
};

struct ptxl_vm {
    ptxl_context *context;
    ptxl_module *module;
    ptxl_kernel *kernel;
    unsigned value_bytes;
};

/* 0 unless it is a `.param`. */
static uint64_t bytes_of(const struct ir_module *module, struct ir_operand formal)
{
    return formal.kind == IR_OPERAND_VARIABLE ? module->variables.items[formal.index].size : 0;
}

static ptxl_status check_signature(const struct ir_module *module, const struct ir_function *function, unsigned bytes,
                                   struct diagnostic *diagnostic)
{
    if (function->parameters.count > VM_MAX_VALUES)
        return fail_at(diagnostic, PTXL_ERROR_LIMIT, function->line, 0, "an opcode takes at most %d values",
                       VM_MAX_VALUES);
    for (uint32_t i = 0; i < function->parameters.count; i++)
        if (bytes_of(module, function->parameters.items[i]) != bytes)
            return fail_at(diagnostic, PTXL_ERROR_INPUT, function->line, 0,
                           "parameter %u of %s must be a .param of %u bytes, the size of a value", i + 1,
                           function->name, bytes);
    uint64_t result = function->results.count ? bytes_of(module, function->results.items[0]) : bytes;
    if (function->results.count > 1 || !result || result % bytes || result / bytes > VM_MAX_VALUES)
        return fail_at(diagnostic, PTXL_ERROR_INPUT, function->line, 0,
                       "the result of %s must be one .param that holds up to %d values of %u bytes", function->name,
                       VM_MAX_VALUES, bytes);
    return PTXL_OK;
}

static ptxl_status find_function(const struct ir_module *module, const char *name, unsigned bytes, uint32_t *index,
                                 struct diagnostic *diagnostic)
{
    struct suggestion suggestion = suggestion_for(name, strlen(name));
    for (*index = 0; *index < module->functions.count; ++*index) {
        const struct ir_function *function = &module->functions.items[*index];
        if (function->is_kernel || !function->is_defined)
            continue;
        if (strcmp(function->name, name) == 0)
            return check_signature(module, function, bytes, diagnostic);
        suggestion_offer(&suggestion, function->name, strlen(function->name));
    }
    return fail(diagnostic, PTXL_ERROR_NOT_FOUND, "the source defines no .func named '%s'%s", name,
                suggestion_phrase(&suggestion));
}

/* Appends the interpreter, so that the lines of the functions stay as they were. */
static ptxl_status complete_source(const ptxl_vm_options *options, struct text *source, struct diagnostic *diagnostic)
{
    uint32_t functions[MAX_FUNCTIONS];
    struct ir_module *module = NULL;
    size_t count = 0;
    text_append(source, "", 0);
    ptxl_status status =
        source->failed ? fail_memory(diagnostic) : ptx_parse(source->bytes, source->size, &module, diagnostic);
    for (; !status && options->functions && options->functions[count]; count++)
        status = count == MAX_FUNCTIONS
                     ? fail(diagnostic, PTXL_ERROR_LIMIT, "a machine is limited to %d functions", MAX_FUNCTIONS)
                     : find_function(module, options->functions[count], options->value_bits / 8, &functions[count],
                                     diagnostic);
    if (!status)
        vm_write_kernel(module, functions, count, options->value_bits / 32, source);
    ir_module_free(module);
    return status || !source->failed ? status : fail_memory(diagnostic);
}

static ptxl_status take_options(const ptxl_vm_options *given, ptxl_vm_options *options, struct diagnostic *diagnostic)
{
    ptxl_status status = options_copy(options, sizeof *options, given, diagnostic);
    options->value_bits = options->value_bits ? options->value_bits : 32;
    options->name = options->name ? options->name : "<memory>";
    if (!status && (options->value_bits % 32 || options->value_bits > MAX_VALUE_BITS))
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "a value has a multiple of 32 bits, up to %d, not %u",
                    MAX_VALUE_BITS, options->value_bits);
    return status;
}

static ptxl_status load(ptxl_vm *vm, const struct text *source, const char *name, ptxl_error **error)
{
    ptxl_module_options module = {.size = sizeof module, .name = name};
    ptxl_launch_options launch = {
        .size = sizeof launch, .block = {VM_WARPS * WARP_LANES}, .engine = batch_engine(vm->context)};
    ptxl_status status = ptxl_module_load(vm->context, source->bytes, source->size, &module, &vm->module, error);
    if (!status)
        status = ptxl_module_find_kernel(vm->module, VM_KERNEL_NAME, &vm->kernel, error);
    return status ? status : ptxl_prepare(vm->kernel, &launch, NULL, error);
}

ptxl_status ptxl_vm_create(ptxl_context *context, const void *source, size_t size, const ptxl_vm_options *options,
                           ptxl_vm **vm, ptxl_error **error)
{
    if (!context || !vm || (size && !source))
        return error_report_null(__func__, error);
    struct diagnostic diagnostic;
    struct text text = {0};
    ptxl_vm_options chosen = {0};
    ptxl_vm *created = calloc(1, sizeof *created);
    ptxl_status status = created ? take_options(options, &chosen, &diagnostic) : fail_memory(&diagnostic);
    if (status || ptx_normalize(size ? source : "", size, &text, &diagnostic) ||
        complete_source(&chosen, &text, &diagnostic)) {
        status = error_report(&diagnostic, chosen.name, &text, error);
    } else {
        *created = (ptxl_vm){.context = context, .value_bytes = chosen.value_bits / 8};
        status = load(created, &text, chosen.name, error);
    }
    text_release(&text);
    if (status)
        ptxl_vm_free(created);
    *vm = status ? NULL : created;
    return status;
}

void ptxl_vm_free(ptxl_vm *vm)
{
    if (vm)
        ptxl_module_free(vm->module);
    free(vm);
}

static ptxl_status check_run(const ptxl_token_arrays *programs, ptxl_vm_run_options *run, struct diagnostic *diagnostic)
{
    run->max_steps = run->max_steps ? run->max_steps : DEFAULT_STEPS;
    run->max_depth = run->max_depth ? run->max_depth : DEFAULT_DEPTH;
    if (programs->order != PTXL_ORDER_POSTFIX)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "a machine's programs are in postfix order");
    if (run->max_depth > PTXL_MAX_DEPTH)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "the stack is limited to %d values", PTXL_MAX_DEPTH);
    if (batch_check_rows(run->rows, diagnostic))
        return diagnostic->status;
    bool fails = run->rows && programs->programs &&
                 (batch_check_address("output", run->output, sizeof(uint32_t), diagnostic) ||
                  (run->variables && batch_check_address("data", run->data, sizeof(uint32_t), diagnostic)) ||
                  (run->faults && batch_check_address("faults", run->faults, sizeof(uint32_t), diagnostic)));
    return fails ? diagnostic->status : PTXL_OK;
}

static ptxl_status launch(ptxl_vm *vm, const ptxl_token_arrays *programs, const ptxl_vm_run_options *run,
                          struct diagnostic *diagnostic)
{
    uint64_t block_bytes = (uint64_t)VM_WARPS * WARP_LANES * vm->value_bytes * run->max_depth;
    uint64_t blocks = (uint64_t)device_width(vm->context) * (vm->context->on_gpu ? BLOCKS_PER_MULTIPROCESSOR : 1);
    blocks = MIN(MIN(blocks, SPILL_BYTES / block_bytes),
                 divide_up(divide_up(run->rows, WARP_LANES) * programs->programs, VM_WARPS));
#define AS_FIELD(name, bits) uint##bits##_t name;
    struct {
        VM_PARAMETERS(AS_FIELD)
    } values = {programs->tokens, programs->constants,
                run->data,        run->output,
                run->faults,      0,
                run->rows,        programs->programs,
                programs->length, programs->constant_count,
                run->variables,   run->max_steps,
                run->max_depth};
#undef AS_FIELD
    if (scratch_allocate(vm->context, blocks * block_bytes, run->stream, &values.spill, diagnostic))
        return diagnostic->status;
    ptxl_launch_options options = {.size = sizeof options,
                                   .grid = {(uint32_t)blocks},
                                   .block = {VM_WARPS * WARP_LANES},
                                   .engine = batch_engine(vm->context),
                                   .stream = run->stream};
    ptxl_error *error;
#define AS_POINTER(name, bits) &values.name,
    ptxl_status status = ptxl_launch(vm->kernel, &options, (void *[]){VM_PARAMETERS(AS_POINTER)}, NULL, &error);
#undef AS_POINTER
    scratch_free(vm->context, values.spill, run->stream);
    return batch_absorb(status, &error, diagnostic);
}

ptxl_status ptxl_vm_run(ptxl_vm *vm, const ptxl_token_arrays *programs, const ptxl_vm_run_options *options,
                        ptxl_error **error)
{
    if (!vm || !programs || !options)
        return error_report_null(__func__, error);
    struct call call;
    ptxl_token_arrays arrays;
    ptxl_vm_run_options run;
    if (call_begin(&call, vm->context) || batch_take_arrays(programs, sizeof(uint32_t), &arrays, &call.diagnostic) ||
        options_copy(&run, sizeof run, options, &call.diagnostic) || check_run(&arrays, &run, &call.diagnostic))
        return call_end(&call, call.diagnostic.status, NULL, error);
    return call_end(&call, run.rows && arrays.programs ? launch(vm, &arrays, &run, &call.diagnostic) : PTXL_OK, NULL,
                    error);
}
