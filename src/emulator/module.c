/* Loading a cubin: its variables, its constant banks and the addresses in them. */
#include "base/numbers.h"
#include "emulator/state.h"
#include "sass/program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What the driver's functions take for granted. */
enum { CALLING_CONVENTION_REGISTERS = 24 };

static bool find_symbol(const struct emulator_module *module, const char *name, uint32_t *index)
{
    return name_table_find(&module->symbols, name, strlen(name), index);
}

static struct function *find_function(const struct emulator_module *module, const char *name)
{
    uint32_t index;
    return find_symbol(module, name, &index) && index < module->cubin->functions.count ? &module->functions[index]
                                                                                       : NULL;
}

static bool find_subroutine(const struct emulator_module *module, const char *name, uint64_t *address)
{
    for (uint32_t i = 0; i < module->cubin->functions.count; i++) {
        const struct function *function = &module->functions[i];
        for (uint32_t j = 0; j < function->source->subroutines.count; j++) {
            if (strcmp(function->source->subroutines.items[j].name, name) == 0) {
                *address = code_address(module, function->code) + function->source->subroutines.items[j].offset;
                return true;
            }
        }
    }
    return false;
}

bool emulator_symbol_address(const struct emulator_module *module, const char *name, uint64_t *address)
{
    uint64_t size;
    const struct function *function = find_function(module, name);
    enum machine_service service = machine_service_find(name);
    if (function)
        *address = code_address(module, function->code);
    else if (service)
        *address = SERVICE_START + (uint64_t)service * SASS_WORD_SIZE;
    return function || service || emulator_find_variable(module, name, address, &size) ||
           find_subroutine(module, name, address);
}

bool emulator_find_variable(const struct emulator_module *module, const char *name, uint64_t *address, uint64_t *size)
{
    uint32_t index, first = module->cubin->functions.count;
    if (!find_symbol(module, name, &index) || index < first)
        return false;
    *address = module->addresses[index - first];
    *size = module->cubin->variables.items[index - first].data.size;
    return true;
}

static struct cubin_line line_at(const struct cubin_function *function, uint32_t offset)
{
    uint32_t low = 0, high = function->lines.count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (function->lines.items[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? function->lines.items[low - 1] : (struct cubin_line){0};
}

static uint32_t line_in_text(const char *text, const struct cubin_function *function, uint32_t offset)
{
    uint32_t end =
        function->text_offsets && offset < function->code.size ? function->text_offsets[offset / SASS_WORD_SIZE] : 0;
    uint32_t line = end > 0;
    for (uint32_t i = 0; i < end; i++)
        line += text[i] == '\n';
    return line;
}

struct place emulator_place(const struct emulator_module *module, const struct cubin_function *function,
                            uint32_t offset)
{
    struct cubin_line source = line_at(function, offset);
    struct place place = {.line = module->text ? line_in_text(module->text, function, offset) : source.line};
    size_t length = (size_t)snprintf(place.text, sizeof place.text, "%.300s+0x%x", function->name, offset);
    if (module->text && source.file - 1 < module->cubin->files.count)
        snprintf(place.text + length, sizeof place.text - length, " (%.300s:%u)",
                 module->cubin->files.items[source.file - 1], source.line);
    return place;
}

/* ---- Loading ---- */

static bool place_functions(struct emulator_module *module)
{
    const struct cubin *cubin = module->cubin;
    for (uint32_t i = 0; i < cubin->functions.count; i++)
        module->code_count += divide_up(cubin->functions.items[i].code.size, SASS_WORD_SIZE) + 1;
    module->code = calloc(module->code_count + 1, sizeof *module->code);
    module->functions = ARENA_NEW(&module->arena, struct function, cubin->functions.count + 1);
    module->kernels = ARENA_NEW(&module->arena, struct emulator_kernel, cubin->functions.count + 1);
    bool sound = module->code && module->functions && module->kernels;
    for (uint64_t i = 0, first = 0; i < cubin->functions.count && sound; i++) {
        const struct cubin_function *source = &cubin->functions.items[i];
        module->functions[i] = (struct function){.source = source, .code = module->code + first};
        first += divide_up(source->code.size, SASS_WORD_SIZE) + 1;
        sound = name_table_set(&module->symbols, source->name, strlen(source->name), (uint32_t)i);
    }
    return sound;
}

static ptxl_status place_constants(struct emulator_module *module, uint64_t given, struct diagnostic *diagnostic)
{
    uint64_t size = 0;
    for (uint32_t i = 0; i < module->cubin->variables.count && !given; i++) {
        const struct cubin_variable *variable = &module->cubin->variables.items[i];
        if (variable->space == CUBIN_SPACE_CONST)
            size = MAX(size, variable->offset + MIN(variable->data.size, CUBIN_BANK_BYTES + 1));
    }
    if (size > CUBIN_BANK_BYTES)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "the cubin has more than 64 KiB of constants");
    module->const_address = given;
    if (!given && machine_memory_allocate(module->device.memory, size, &module->const_address, diagnostic))
        return diagnostic->status;
    module->owns_constants = !given;
    module->constants.space = IR_SPACE_CONST;
    struct machine_buffer buffer;
    if (machine_memory_find(module->device.memory, module->const_address, 1, &buffer)) {
        module->constants.size = buffer.size - (module->const_address - buffer.address);
        module->constants.host = buffer.host + (module->const_address - buffer.address);
    }
    return PTXL_OK;
}

static ptxl_status place_variables(struct emulator_module *module, struct diagnostic *diagnostic)
{
    const struct cubin *cubin = module->cubin;
    for (uint32_t i = 0; i < cubin->variables.count; i++) {
        const struct cubin_variable *variable = &cubin->variables.items[i];
        if (variable->space == CUBIN_SPACE_CONST)
            module->addresses[i] = module->const_address + variable->offset;
        else if (variable->space != CUBIN_SPACE_GLOBAL)
            continue;
        else if (machine_memory_allocate(module->device.memory, variable->data.size, &module->addresses[i], diagnostic))
            return diagnostic->status;
        if (!name_table_set(&module->symbols, variable->name, strlen(variable->name), cubin->functions.count + i))
            return fail_memory(diagnostic);
    }
    return PTXL_OK;
}

/* Without CUBIN_GENERIC_ADDRESS, a constant's address is its offset. */
static ptxl_status fill(struct emulator_module *module, const struct cubin_data *data, uint8_t *bytes,
                        struct diagnostic *diagnostic)
{
    if (data->bytes)
        memcpy(bytes, data->bytes, data->size);
    for (uint32_t i = 0; i < data->relocations.count; i++) {
        const struct cubin_relocation *relocation = &data->relocations.items[i];
        uint64_t address;
        if (!emulator_symbol_address(module, relocation->symbol, &address))
            return fail(diagnostic, PTXL_ERROR_DECLINED, "the cubin refers to %.1500s, which it does not define",
                        relocation->symbol);
        if ((relocation->type != CUBIN_ADDRESS && relocation->type != CUBIN_GENERIC_ADDRESS) ||
            relocation->offset + sizeof address > data->size)
            return fail(diagnostic, PTXL_ERROR_DECLINED,
                        "the emulator does not model this kind of reference to %.1500s", relocation->symbol);
        uint32_t index, first = module->cubin->functions.count;
        if (find_symbol(module, relocation->symbol, &index) && index < first)
            module->functions[index].address_taken = true;
        else if (relocation->type == CUBIN_ADDRESS && find_symbol(module, relocation->symbol, &index) &&
                 module->cubin->variables.items[index - first].space == CUBIN_SPACE_CONST)
            address -= module->const_address;
        address += (uint64_t)relocation->addend;
        memcpy(bytes + relocation->offset, &address, sizeof address);
    }
    return PTXL_OK;
}

static ptxl_status fill_bank(struct emulator_module *module, const struct cubin_data *data, struct machine_region *bank,
                             struct diagnostic *diagnostic)
{
    if (data->size > CUBIN_BANK_BYTES)
        return fail(diagnostic, PTXL_ERROR_LIMIT, "a constant bank of the cubin has more than 64 KiB");
    *bank = (struct machine_region){0, data->size, arena_allocate(&module->arena, data->size + 1, 1), IR_SPACE_CONST};
    return bank->host ? fill(module, data, bank->host, diagnostic) : fail_memory(diagnostic);
}

static ptxl_status fill_module(struct emulator_module *module, uint64_t const_address, struct diagnostic *diagnostic)
{
    const struct cubin *cubin = module->cubin;
    if (cubin->sm != SASS_PROGRAM_SM)
        return fail(diagnostic, PTXL_ERROR_DECLINED, "this code is for sm_%u, but the emulator runs only sm_90",
                    cubin->sm);
    if (!(module->architecture = sass_architecture_of(cubin, diagnostic)))
        return diagnostic->status;
    module->addresses = ARENA_NEW(&module->arena, uint64_t, cubin->variables.count + 1);
    if (!module->addresses || !place_functions(module))
        return fail_memory(diagnostic);
    ptxl_status status = place_constants(module, const_address, diagnostic);
    if (!status && !(status = place_variables(module, diagnostic)))
        status = fill_bank(module, &cubin->addresses, &module->address_table, diagnostic);
    for (uint32_t i = 0; i < cubin->variables.count && !status; i++) {
        const struct cubin_variable *variable = &cubin->variables.items[i];
        if (variable->space == CUBIN_SPACE_GLOBAL || (variable->space == CUBIN_SPACE_CONST && !const_address))
            status = fill(module, &variable->data, machine_host_pointer(module->addresses[i]), diagnostic);
    }
    for (uint32_t i = 0; i < cubin->functions.count && !status; i++)
        status = fill_bank(module, &cubin->functions.items[i].table, &module->functions[i].table, diagnostic);
    return status;
}

ptxl_status emulator_load(const struct cubin *cubin, const struct emulator_options *options,
                          struct emulator_module **module, struct diagnostic *diagnostic)
{
    struct emulator_module *loaded = malloc(sizeof *loaded);
    if (!loaded)
        return fail_memory(diagnostic);
    *loaded = (struct emulator_module){.cubin = cubin,
                                       .allow_hazards = options->allow_hazards,
                                       .text = options->text,
                                       .decoding = PTHREAD_MUTEX_INITIALIZER};
    machine_device_start(&loaded->device, options->memory, options->output, options->user);
    ptxl_status status = fill_module(loaded, options->const_address, diagnostic);
    if (status)
        emulator_unload(loaded);
    else
        *module = loaded;
    return status;
}

void emulator_unload(struct emulator_module *module)
{
    if (!module)
        return;
    for (uint32_t i = module->addresses ? module->cubin->variables.count : 0; i--;)
        if (module->cubin->variables.items[i].space == CUBIN_SPACE_GLOBAL)
            machine_memory_free(module->device.memory, module->addresses[i]);
    if (module->owns_constants)
        machine_memory_free(module->device.memory, module->const_address);
    name_table_release(&module->symbols);
    arena_release(&module->arena);
    free(module->code);
    free(module);
}

/* ---- Kernels ---- */

/* The functions that a kernel can reach, in the order that they were found. */
struct reach {
    struct function **functions;
    bool *reached;
    uint32_t count;
};

static void add_reached(const struct emulator_module *module, struct reach *reach, struct function *function)
{
    if (function && !reach->reached[function - module->functions]) {
        reach->reached[function - module->functions] = true;
        reach->functions[reach->count++] = function;
    }
}

static ptxl_status decode_reached(struct emulator_module *module, struct reach *reach,
                                  const struct cubin_function *entry, struct emulator_kernel *kernel,
                                  struct diagnostic *diagnostic)
{
    bool calls_by_address = false, has_open_stack = false;
    kernel->rows = ROW_GENERAL + CALLING_CONVENTION_REGISTERS;
    for (uint32_t i = 0; i < reach->count; i++) {
        struct function *function = reach->functions[i];
        if (!function->decoded && emulator_decode(module, function, diagnostic))
            return diagnostic->status;
        if (i && function->rows > ROW_GENERAL + entry->registers - 2 && !module->allow_hazards)
            return fail(diagnostic, PTXL_ERROR_DECLINED, "%.900s uses R%u, but %.900s declares only %u registers",
                        function->source->name, function->rows - ROW_GENERAL - 1, entry->name, entry->registers);
        kernel->rows = MAX(kernel->rows, function->rows);
        has_open_stack |= function->has_open_stack;
        const struct cubin_data *code = &function->source->code;
        for (uint32_t j = 0; j < code->relocations.count; j++)
            add_reached(module, reach, find_function(module, code->relocations.items[j].symbol));
        for (uint32_t j = 0; function->calls_by_address && !calls_by_address && j < module->cubin->functions.count; j++)
            if (module->functions[j].address_taken && !module->functions[j].source->is_kernel)
                add_reached(module, reach, &module->functions[j]);
        calls_by_address |= function->calls_by_address;
    }
    kernel->stack_bytes = has_open_stack ? MAX_STACK_BYTES : MIN(entry->stack_bytes, MAX_STACK_BYTES);
    return PTXL_OK;
}

static ptxl_status prepare_kernel(struct emulator_module *module, struct function *function,
                                  struct emulator_kernel *kernel, struct diagnostic *diagnostic)
{
    uint32_t count = module->cubin->functions.count;
    struct reach reach = {(struct function **)calloc(count, sizeof *reach.functions), calloc(count, 1), 0};
    ptxl_status status = reach.functions && reach.reached ? PTXL_OK : fail_memory(diagnostic);
    if (!status) {
        add_reached(module, &reach, function);
        status = decode_reached(module, &reach, function->source, kernel, diagnostic);
    }
    kernel->module = module;
    kernel->function = status ? NULL : function;
    free((void *)reach.functions);
    free(reach.reached);
    return status;
}

ptxl_status emulator_find_kernel(struct emulator_module *module, const char *name,
                                 const struct emulator_kernel **kernel, struct diagnostic *diagnostic)
{
    struct function *function = find_function(module, name);
    if (!function || !function->source->is_kernel)
        return fail(diagnostic, PTXL_ERROR_ARGUMENT, "the cubin has no kernel named %.1500s", name);
    struct emulator_kernel *found = &module->kernels[function - module->functions];
    pthread_mutex_lock(&module->decoding);
    ptxl_status status = found->function ? PTXL_OK : prepare_kernel(module, function, found, diagnostic);
    pthread_mutex_unlock(&module->decoding);
    *kernel = status ? NULL : found;
    return status;
}
