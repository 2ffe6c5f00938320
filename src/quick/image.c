#include "quick/image.h"

#include "base/numbers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SLOT_BYTES = 8, CONSTANT_SLOTS = 1, MAX_SLOTS = CUBIN_BANK_BYTES / SLOT_BYTES };

struct image {
    const struct ir_module *module;
    const struct engine_kernel *host; /* NULL in a stand-alone image. */
    struct cubin *cubin;
    /* By variable, then by function: its offset in the address bank, or 0 if it has none yet. */
    uint32_t *offsets;
    const char **names; /* By variable: its symbol. */
    ARRAY(uint64_t) slots;
};

/* ---- Registers ---- */

static uint64_t warps_of(const uint32_t extents[3])
{
    enum { MAX_THREADS = 1024 };
    uint64_t plane = MIN((uint64_t)extents[0] * extents[1], MAX_THREADS);
    return divide_up(MIN(plane * extents[2], MAX_THREADS), 32);
}

unsigned quick_register_limit(const struct ir_function *kernel, const struct quick_options *options)
{
    enum { FOR_ANY_BLOCK = 64 };
    uint64_t declared = warps_of(kernel->required_threads[0] ? kernel->required_threads : kernel->max_threads);
    uint64_t warps =
        MAX(options->block_threads ? divide_up(options->block_threads, 32) : declared, declared * kernel->min_blocks);
    unsigned asked = kernel->max_registers ? kernel->max_registers : options->max_registers;
    unsigned limit = warps ? quick_registers_for_warps(warps) : asked ? asked : FOR_ANY_BLOCK;
    limit = asked ? MIN(limit, asked) : limit;
    return MAX(MIN(limit, QUICK_MAX_REGISTERS), QUICK_MIN_REGISTERS);
}

/* ---- Dumps ---- */

ptxl_status quick_parse_dumps(const char *list, unsigned *dumps, struct diagnostic *diagnostic)
{
    static const struct {
        const char *name;
        unsigned dumps;
    } passes[] = {{"flow", QUICK_DUMP_FLOW},   {"select", QUICK_DUMP_SELECT},     {"live", QUICK_DUMP_LIVE},
                  {"order", QUICK_DUMP_ORDER}, {"allocate", QUICK_DUMP_ALLOCATE}, {"all", ~0U}};
    *dumps = 0;
    do {
        size_t length = strcspn(list, ","), i = 0;
        while (i < COUNT_OF(passes) && (strlen(passes[i].name) != length || memcmp(passes[i].name, list, length) != 0))
            i++;
        if (i == COUNT_OF(passes))
            return fail(diagnostic, PTXL_ERROR_ARGUMENT,
                        "'%.*s' is not a pass; choose from flow, select, live, order, allocate and all", (int)length,
                        list);
        *dumps |= passes[i].dumps;
        list += length;
    } while (*list++);
    return PTXL_OK;
}

/* ---- Variables ---- */

static bool is_stored(const struct image *image, const struct ir_variable *variable)
{
    return variable->storage == IR_STORAGE_CONST || (variable->storage == IR_STORAGE_GLOBAL && !image->host);
}

/* Functions may each have a .global variable of the same name. */
static bool name_variable(struct image *image, uint32_t index)
{
    const struct ir_variable *variable = &image->module->variables.items[index];
    image->names[index] = variable->name;
    if (variable->storage != IR_STORAGE_GLOBAL || variable->function == IR_NO_INDEX)
        return true;
    char unique[256];
    int length = snprintf(unique, sizeof unique, "%.200s$ptxlab$%u", variable->name, index);
    return (image->names[index] = arena_copy(&image->cubin->arena, unique, (size_t)length)) != NULL;
}

/* Writes an address that is known now, and leaves the others to the driver. */
static ptxl_status relocate(struct image *image, const struct ir_variable *variable,
                            const struct ir_relocation *relocation, struct cubin_data *data,
                            struct diagnostic *diagnostic)
{
    uint32_t index = relocation->target.index;
    const struct ir_variable *target =
        relocation->target.kind == IR_OPERAND_VARIABLE ? &image->module->variables.items[index] : NULL;
    if (!target || (target->storage == IR_STORAGE_CONST && !relocation->generic)) {
        uint64_t address = (target ? target->offset : ir_function_address(index)) + (uint64_t)relocation->addend;
        address >>= 8 * relocation->first_byte;
        memcpy((uint8_t *)data->bytes + relocation->offset, &address, relocation->byte_count);
        return PTXL_OK;
    }
    if (!is_stored(image, target) || variable->size > UINT32_MAX)
        return fail_at(diagnostic, PTXL_ERROR_DECLINED, variable->line, 0,
                       "the quick engine cannot put the address of %s into %s", target->name, variable->name);
    bool whole = relocation->byte_count == SLOT_BYTES;
    for (uint32_t i = 0; i < (whole ? 1U : relocation->byte_count); i++) {
        uint32_t type = whole ? CUBIN_GENERIC_ADDRESS : CUBIN_GENERIC_BYTE + relocation->first_byte + i;
        if (!ARRAY_PUSH(&data->relocations, (struct cubin_relocation){(uint32_t)relocation->offset + i, type,
                                                                      image->names[index], relocation->addend}))
            return fail_memory(diagnostic);
    }
    return PTXL_OK;
}

static ptxl_status initialise(struct image *image, const struct ir_variable *variable, struct cubin_data *data,
                              struct diagnostic *diagnostic)
{
    uint32_t relocations = image->host ? 0 : variable->relocation_count;
    data->size = variable->size;
    data->bytes = variable->initial_size ? variable->initial : NULL;
    if (!relocations && (!variable->initial_size || variable->initial_size == variable->size))
        return PTXL_OK;
    uint8_t *bytes = ARENA_NEW(&image->cubin->arena, uint8_t, variable->size);
    if (!bytes)
        return fail_memory(diagnostic);
    data->bytes = variable->initial_size ? memcpy(bytes, variable->initial, variable->initial_size) : bytes;
    ptxl_status status = PTXL_OK;
    for (uint32_t i = 0; i < relocations && !status; i++)
        status = relocate(image, variable, &variable->relocations[i], data, diagnostic);
    return status;
}

static ptxl_status add_variables(struct image *image, struct diagnostic *diagnostic)
{
    const struct ir_module *module = image->module;
    struct cubin *cubin = image->cubin;
    for (uint32_t i = 0; i < module->variables.count; i++)
        if (is_stored(image, &module->variables.items[i]) && !name_variable(image, i))
            return fail_memory(diagnostic);
    ptxl_status status = PTXL_OK;
    for (uint32_t i = 0; i < module->variables.count && !status; i++) {
        const struct ir_variable *variable = &module->variables.items[i];
        bool is_constant = variable->storage == IR_STORAGE_CONST;
        if (!is_stored(image, variable))
            continue;
        if (is_constant && variable->offset + variable->size > CUBIN_BANK_BYTES)
            return fail_at(diagnostic, PTXL_ERROR_DECLINED, variable->line, 0,
                           "the quick engine has room for 64 KiB of .const variables, and %s ends past that",
                           variable->name);
        if (!ARRAY_PUSH(&cubin->variables,
                        (struct cubin_variable){.name = image->names[i],
                                                .space = is_constant ? CUBIN_SPACE_CONST : CUBIN_SPACE_GLOBAL,
                                                .managed = variable->is_managed,
                                                .alignment = variable->alignment,
                                                .offset = is_constant ? (uint32_t)variable->offset : 0}))
            return fail_memory(diagnostic);
        status = initialise(image, variable, &cubin->variables.items[cubin->variables.count - 1].data, diagnostic);
    }
    return status;
}

/* ---- The address bank ---- */

/* With a symbol, the driver fills the slot in. */
static bool add_slot(struct image *image, const char *symbol, enum cubin_relocation_type type, uint64_t value)
{
    struct cubin_relocation relocation = {image->slots.count * SLOT_BYTES, type, symbol, (int64_t)value};
    return ARRAY_PUSH(&image->slots, symbol ? 0 : value) &&
           (!symbol || ARRAY_PUSH(&image->cubin->addresses.relocations, relocation));
}

static bool uses_generic_constants(const struct ir_module *module)
{
    for (const struct ir_opcode *opcode = module->opcodes.items;
         opcode && opcode < module->opcodes.items + module->opcodes.count; opcode++)
        if (opcode->op == IR_OP_ISSPACEP || (opcode->op == IR_OP_CVTA && opcode->space == IR_SPACE_CONST))
            return true;
    return false;
}

static bool add_constant_slot(struct image *image)
{
    const struct cubin *cubin = image->cubin;
    bool needs_symbol = !image->host && uses_generic_constants(image->module);
    const char *first = NULL;
    for (uint32_t i = 0; i < cubin->variables.count && needs_symbol && !first; i++)
        if (cubin->variables.items[i].space == CUBIN_SPACE_CONST)
            first = cubin->variables.items[i].name;
    return add_slot(image, first, CUBIN_GENERIC_ADDRESS, image->host ? image->host->const_address : 0);
}

static ptxl_status add_target(struct image *image, struct ir_operand target, struct diagnostic *diagnostic)
{
    if (image->slots.count == MAX_SLOTS)
        return fail(diagnostic, PTXL_ERROR_DECLINED, "the quick engine cannot reach more than %d .global variables",
                    MAX_SLOTS - CONSTANT_SLOTS);
    bool added;
    if (target.kind == IR_OPERAND_FUNCTION) {
        const char *name = image->module->functions.items[target.index].name;
        added =
            add_slot(image, name, CUBIN_ADDRESS, 0) &&
            ARRAY_PUSH(&image->cubin->variables, (struct cubin_variable){.name = name, .space = CUBIN_EXTERN_FUNCTION});
    } else if (image->host) {
        added = add_slot(image, NULL, CUBIN_ADDRESS, image->host->global_addresses[target.index]);
    } else {
        const struct ir_variable *variable = &image->module->variables.items[target.index];
        if (variable->is_extern)
            return fail_at(diagnostic, PTXL_ERROR_DECLINED, variable->line, 0,
                           "%s is not defined in this module, and the quick engine does not link", variable->name);
        added = add_slot(image, image->names[target.index], CUBIN_ADDRESS, 0);
    }
    return added ? PTXL_OK : fail_memory(diagnostic);
}

static ptxl_status find_slot(void *user, struct ir_operand target, uint32_t *offset, struct diagnostic *diagnostic)
{
    struct image *image = user;
    uint32_t *known =
        &image->offsets[(target.kind == IR_OPERAND_FUNCTION ? image->module->variables.count : 0) + target.index];
    if (!*known) {
        ptxl_status status = add_target(image, target, diagnostic);
        if (status)
            return status;
        *known = (image->slots.count - 1) * SLOT_BYTES;
    }
    *offset = *known;
    return PTXL_OK;
}

/* ---- Images ---- */

static ptxl_status begin(struct image *image, const struct quick_options *options, struct diagnostic *diagnostic)
{
    const struct ir_module *module = image->module;
    image->cubin->sm = QUICK_SM;
    if (module->target > QUICK_SM)
        return fail(diagnostic, PTXL_ERROR_DECLINED, "the PTX has .target sm_%u, and the quick engine writes sm_%d",
                    module->target, QUICK_SM);
    image->offsets = calloc((size_t)module->variables.count + module->functions.count + 1, sizeof *image->offsets);
    image->names = calloc((size_t)module->variables.count + 1, sizeof *image->names);
    if (!image->offsets || !image->names || (options->file && !ARRAY_PUSH(&image->cubin->files, options->file)))
        return fail_memory(diagnostic);
    ptxl_status status = add_variables(image, diagnostic);
    return status || add_constant_slot(image) ? status : fail_memory(diagnostic);
}

static ptxl_status add_kernel(struct image *image, uint32_t kernel, const struct ir_layout *layout,
                              const struct quick_options *options, struct quick_statistics *statistics,
                              struct diagnostic *diagnostic)
{
    struct quick_request request = {
        .module = image->module,
        .kernel = kernel,
        .layout = layout,
        .max_registers = quick_register_limit(&image->module->functions.items[kernel], options),
        .block_threads = options->block_threads,
        .with_lines = options->file != NULL,
        .address_slot = find_slot,
        .user = image,
        .dumps = options->dumps,
        .dump = options->dump,
        .abandoned = options->abandoned,
    };
    return quick_compile_kernel(&request, image->cubin, statistics, diagnostic);
}

static ptxl_status finish(struct image *image, ptxl_status status, struct diagnostic *diagnostic)
{
    struct cubin_data *bank = &image->cubin->addresses;
    if (!status && (image->slots.count > CONSTANT_SLOTS || uses_generic_constants(image->module))) {
        bank->size = (uint64_t)image->slots.count * SLOT_BYTES;
        if (!(bank->bytes = arena_copy(&image->cubin->arena, image->slots.items, bank->size)))
            status = fail_memory(diagnostic);
    }
    free(image->offsets);
    free(image->names);
    free(image->slots.items);
    return status;
}

ptxl_status quick_image_for_launch(const struct engine_kernel *kernel, const struct quick_options *options,
                                   struct cubin *cubin, struct quick_statistics *statistics,
                                   struct diagnostic *diagnostic)
{
    struct image image = {.module = kernel->module, .host = kernel, .cubin = cubin};
    ptxl_status status = begin(&image, options, diagnostic);
    if (!status)
        status = add_kernel(&image, kernel->function, kernel->layout, options, statistics, diagnostic);
    return finish(&image, status, diagnostic);
}

ptxl_status quick_image_for_module(const struct ir_module *module, const struct quick_options *options,
                                   struct cubin *cubin, struct diagnostic *diagnostic)
{
    struct image image = {.module = module, .cubin = cubin};
    ptxl_status status = begin(&image, options, diagnostic);
    for (uint32_t i = 0; i < module->functions.count && !status; i++) {
        struct ir_layout layout = {0};
        if (!module->functions.items[i].is_kernel || !module->functions.items[i].is_defined ||
            (status = ir_layout_kernel(module, i, &layout, diagnostic)))
            continue;
        status = add_kernel(&image, i, &layout, options, NULL, diagnostic);
        ir_layout_release(&layout);
    }
    return finish(&image, status, diagnostic);
}
