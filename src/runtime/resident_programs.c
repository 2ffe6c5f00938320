/* The resident interpreter's programs. Changing one makes a new version, so that no job ever sees code change. */
#include "base/numbers.h"
#include "runtime/resident.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_RETIRED = 256 };

/* ---- Room for code, under the lock ---- */

static size_t end_of_extent_before(const ptxl_resident *resident, uint32_t index)
{
    return index ? resident->extents.items[index - 1].offset + resident->extents.items[index - 1].size : 0;
}

/* The gap at the end comes first, since it nearly always serves. */
static ptxl_status take_room(ptxl_resident *resident, size_t size, size_t *offset, struct diagnostic *diagnostic)
{
    if (!ARRAY_RESERVE(&resident->extents, 1))
        return fail_memory(diagnostic);
    struct code_extent *extents = resident->extents.items;
    for (uint32_t count = resident->extents.count, i = count + 1; i--;) {
        *offset = end_of_extent_before(resident, i);
        if ((i < count ? extents[i].offset : resident->options.code_bytes) - *offset < size)
            continue;
        memmove(extents + i + 1, extents + i, (count - i) * sizeof *extents);
        extents[i] = (struct code_extent){*offset, size};
        resident->extents.count++;
        return PTXL_OK;
    }
    return fail(diagnostic, PTXL_ERROR_LIMIT,
                "the resident interpreter has no room for %zu more bytes of code; it was given %zu in all", size,
                resident->options.code_bytes);
}

static void give_room_back(ptxl_resident *resident, size_t offset)
{
    struct code_extent *extents = resident->extents.items;
    uint32_t index = --resident->extents.count;
    while (extents[index].offset != offset)
        index--;
    memmove(extents + index, extents + index + 1, (resident->extents.count - index) * sizeof *extents);
}

/* ---- Versions ---- */

void version_release(ptxl_resident *resident, struct program_version *version)
{
    if (--version->holders)
        return;
    if (version->code.address)
        give_room_back(resident, version->code.address - resident->code.address);
    version->next_retired = resident->retired;
    resident->retired = version;
    resident->retired_count++;
}

static void free_version(struct program_version *version)
{
    ptxl_module_free(version->module);
    free(version);
}

/* Freeing a module's variables waits for every kernel, so it is put off until the interpreter has parked anyway. */
void versions_sweep(ptxl_resident *resident, bool all)
{
    struct program_version *doomed = NULL;
    pthread_mutex_lock(&resident->lock);
    all |= !resident->running || resident->retired_count > MOST_RETIRED;
    for (struct program_version **link = &resident->retired, *version; (version = *link);) {
        if (!all && version->module->storage.allocations.count) {
            link = &version->next_retired;
            continue;
        }
        *link = version->next_retired;
        version->next_retired = doomed;
        doomed = version;
        resident->retired_count--;
    }
    pthread_mutex_unlock(&resident->lock);
    for (struct program_version *next; doomed; doomed = next) {
        next = doomed->next_retired;
        free_version(doomed);
    }
}

static ptxl_status lower(ptxl_resident *resident, struct program_version *version, struct diagnostic *diagnostic)
{
    struct bytecode *bytecode = &version->code.bytecode;
    if (version->module->is_machine_code)
        return fail(diagnostic, PTXL_ERROR_DECLINED, "the resident interpreter takes PTX, and this is machine code");
    if (kernel_make_ready(version->kernel, diagnostic))
        return diagnostic->status;
    if (!resident->context->on_gpu)
        return PTXL_OK;
    if (residence_lower(&resident->residence, &version->kernel->view, &version->code, diagnostic))
        return diagnostic->status;
    size_t offset = 0;
    pthread_mutex_lock(&resident->lock);
    resident_reap(resident);
    ptxl_status status = take_room(resident, align_up(bytecode->size, CODE_PAGE_BYTES), &offset, diagnostic);
    pthread_mutex_unlock(&resident->lock);
    if (!status) {
        memcpy((char *)resident->code.host + offset, bytecode->bytes, bytecode->size);
        version->code.address = resident->code.address + offset;
    }
    free(bytecode->bytes);
    return status;
}

/* Another thread may be about to submit arguments for the old parameters. */
static ptxl_status check_parameters(const ptxl_kernel *old, const ptxl_kernel *new, struct diagnostic *diagnostic)
{
    for (size_t i = 0; i < MAX(ptxl_kernel_parameter_count(old), ptxl_kernel_parameter_count(new)); i++)
        if (ptxl_kernel_parameter_size(old, i) != ptxl_kernel_parameter_size(new, i))
            return fail_at(diagnostic, PTXL_ERROR_INPUT, new->function->line, 0,
                           "parameter %zu has %zu bytes, but had %zu in the program that this replaces", i + 1,
                           ptxl_kernel_parameter_size(new, i), ptxl_kernel_parameter_size(old, i));
    return PTXL_OK;
}

static ptxl_status fill_version(ptxl_resident_program *program, struct program_version *version, const void *source,
                                size_t size, const ptxl_module_options *options, ptxl_error **error)
{
    ptxl_context *context = program->resident->context;
    ptxl_status status = ptxl_module_load(context, source, size, options, &version->module, error);
    if (status || (status = ptxl_module_find_kernel(version->module, program->kernel_name, &version->kernel, error)))
        return status;
    struct call call;
    status = call_begin(&call, context);
    if (!status && program->current)
        status = check_parameters(program->current->kernel, version->kernel, &call.diagnostic);
    if (!status)
        status = lower(program->resident, version, &call.diagnostic);
    return call_end(&call, status, version->module, error);
}

static ptxl_status report_no_memory(ptxl_error **error)
{
    struct diagnostic diagnostic;
    fail_memory(&diagnostic);
    return error_report(&diagnostic, NULL, NULL, error);
}

/* With the program's edit lock held. */
static ptxl_status renew(ptxl_resident_program *program, const void *source, size_t size,
                         const ptxl_module_options *options, ptxl_error **error)
{
    ptxl_resident *resident = program->resident;
    struct program_version *version = calloc(1, sizeof *version);
    if (!version)
        return report_no_memory(error);
    version->holders = 1;
    ptxl_status status = fill_version(program, version, source, size, options, error);
    if (!version->module) {
        free(version);
        return status;
    }
    pthread_mutex_lock(&resident->lock);
    struct program_version *unwanted = status ? version : program->current;
    if (!status)
        program->current = version;
    if (unwanted)
        version_release(resident, unwanted);
    pthread_mutex_unlock(&resident->lock);
    versions_sweep(resident, false);
    return status;
}

/* ---- Programs ---- */

ptxl_status ptxl_resident_add(ptxl_resident *resident, const void *source, size_t size,
                              const ptxl_module_options *options, const char *kernel, ptxl_resident_program **program,
                              ptxl_error **error)
{
    if (!resident || !program)
        return error_report_null(__func__, error);
    ptxl_resident_program *created = *program = calloc(1, sizeof *created);
    if (!created)
        return report_no_memory(error);
    created->resident = resident;
    created->kernel_name = kernel ? strdup(kernel) : NULL;
    pthread_mutex_init(&created->edit_lock, NULL);
    ptxl_status status =
        kernel && !created->kernel_name ? report_no_memory(error) : renew(created, source, size, options, error);
    if (status) {
        ptxl_resident_program_free(created);
        *program = NULL;
    }
    return status;
}

ptxl_status ptxl_resident_replace(ptxl_resident_program *program, const void *source, size_t size,
                                  const ptxl_module_options *options, ptxl_error **error)
{
    if (!program)
        return error_report_null(__func__, error);
    pthread_mutex_lock(&program->edit_lock);
    ptxl_status status = renew(program, source, size, options, error);
    pthread_mutex_unlock(&program->edit_lock);
    return status;
}

/* NULL if there are fewer lines. */
static const char *skip_lines(const char *text, uint32_t count)
{
    for (; text && count; count--) {
        const char *end = text + strcspn(text, "\n");
        text = *text ? end + (*end != '\0') : NULL;
    }
    return text;
}

static ptxl_status splice_lines(const ptxl_module *module, uint32_t line, uint32_t count, const char *text,
                                struct text *patched, struct diagnostic *diagnostic)
{
    const char *source = module->source.bytes;
    const char *first = line ? skip_lines(source, line - 1) : NULL, *rest = skip_lines(first, count);
    if (!rest)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "the program does not have %u lines from line %u", count, line);
    text_append(patched, source, (size_t)(first - source));
    text_put(patched, text);
    if (*text && text[strlen(text) - 1] != '\n')
        text_put(patched, "\n");
    text_put(patched, rest);
    return patched->failed ? fail_memory(diagnostic) : PTXL_OK;
}

ptxl_status ptxl_resident_patch(ptxl_resident_program *program, uint32_t line, uint32_t count, const char *text,
                                ptxl_error **error)
{
    if (!program || !text)
        return error_report_null(__func__, error);
    struct diagnostic diagnostic;
    struct text patched = {0};
    pthread_mutex_lock(&program->edit_lock);
    const ptxl_module *module = program->current->module;
    ptxl_module_options options = {.size = sizeof options, .name = module->name};
    ptxl_status status = splice_lines(module, line, count, text, &patched, &diagnostic)
                             ? error_report(&diagnostic, module->name, NULL, error)
                             : renew(program, patched.bytes, patched.size, &options, error);
    pthread_mutex_unlock(&program->edit_lock);
    text_release(&patched);
    return status;
}

void ptxl_resident_program_free(ptxl_resident_program *program)
{
    if (!program)
        return;
    ptxl_resident *resident = program->resident;
    pthread_mutex_lock(&resident->lock);
    if (program->current)
        version_release(resident, program->current);
    pthread_mutex_unlock(&resident->lock);
    versions_sweep(resident, false);
    pthread_mutex_destroy(&program->edit_lock);
    free(program->kernel_name);
    free(program);
}
