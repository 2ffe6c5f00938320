#include "base/numbers.h"
#include "cpu/handlers.h"

#include <stdlib.h>

/* Rows are found by 32-bit offsets. */
#define MAX_REGISTER_BYTES (1ULL << 31)

struct decoder {
    struct cpu_program *program;
    const struct ir_module *module;
    enum cpu_vector_level level;
    bool for_stepping;
    struct choice *choices; /* By opcode. */
    const struct ir_function *function;
    const uint32_t *rows;
    bool out_of_memory;
};

/* Made once for each opcode. */
struct choice {
    cpu_handler *run;
    arithmetic_function *arithmetic;
    const struct cpu_fast_form *fast;
};

static cpu_handler *handler_for(const struct ir_opcode *opcode)
{
    if (opcode->properties & (IR_NATIVE_ONLY | IR_QUICK_ONLY))
        return NULL;
    if (opcode->properties & IR_VALUE)
        return arithmetic_select(opcode) ? cpu_run_arithmetic : NULL;
    switch (opcode->op) {
    case IR_OP_MOV: return cpu_run_move;
    case IR_OP_CVTA: return cpu_run_convert_address;
    case IR_OP_ISSPACEP: return cpu_run_test_space;
    case IR_OP_CREATEPOLICY: return cpu_run_create_policy;
    case IR_OP_ACTIVEMASK: return cpu_run_active_mask;
    case IR_OP_LD:
    case IR_OP_LDU: return cpu_run_load;
    case IR_OP_ST: return cpu_run_store;
    case IR_OP_ATOM:
    case IR_OP_RED: return cpu_run_atomic;
    case IR_OP_MEMBAR:
    case IR_OP_FENCE: return cpu_run_fence;
    case IR_OP_CP_ASYNC: return cpu_run_copy;
    case IR_OP_CP_ASYNC_COMMIT_GROUP: /* Each copy is done by the time it returns. */
    case IR_OP_CP_ASYNC_WAIT_GROUP:
    case IR_OP_CP_ASYNC_WAIT_ALL:
    case IR_OP_GRIDDEPCONTROL: /* Grids never overlap. */
    case IR_OP_MBARRIER_INVAL:
    case IR_OP_PREFETCH:
    case IR_OP_PREFETCHU:
    case IR_OP_PMEVENT: return cpu_run_nothing;
    case IR_OP_ALLOCA: return cpu_run_alloca;
    case IR_OP_STACKSAVE: return cpu_run_stack_save;
    case IR_OP_STACKRESTORE: return cpu_run_stack_restore;
    case IR_OP_BRA: return cpu_run_branch;
    case IR_OP_BRX: return cpu_run_indexed_branch;
    case IR_OP_CALL: return cpu_run_call;
    case IR_OP_RET: return cpu_run_return;
    case IR_OP_EXIT: return cpu_run_exit;
    case IR_OP_TRAP:
    case IR_OP_BRKPT: return cpu_run_trap;
    case IR_OP_NANOSLEEP: return cpu_run_sleep;
    case IR_OP_BAR:
    case IR_OP_BARRIER:
    case IR_OP_SHFL:
    case IR_OP_VOTE:
    case IR_OP_MATCH:
    case IR_OP_REDUX:
    case IR_OP_ELECT:
    case IR_OP_MMA:
    case IR_OP_LDMATRIX:
    case IR_OP_STMATRIX: return cpu_run_meeting;
    case IR_OP_MBARRIER_INIT: return cpu_run_mbarrier_init;
    case IR_OP_MBARRIER_ARRIVE:
    case IR_OP_MBARRIER_ARRIVE_DROP:
    case IR_OP_CP_ASYNC_MBARRIER: return cpu_run_mbarrier_arrive;
    case IR_OP_MBARRIER_TEST_WAIT:
    case IR_OP_MBARRIER_TRY_WAIT: return cpu_run_mbarrier_test;
    case IR_OP_MBARRIER_PENDING_COUNT: return cpu_run_mbarrier_count;
    default: return NULL;
    }
}

bool cpu_takes(const struct ir_opcode *opcode)
{
    return handler_for(opcode) != NULL;
}

static const struct choice *choose(struct decoder *decoder, uint16_t index)
{
    const struct ir_opcode *opcode = &decoder->module->opcodes.items[index];
    struct choice *choice = &decoder->choices[index];
    if (!choice->run && cpu_takes(opcode))
        *choice = (struct choice){handler_for(opcode), arithmetic_select(opcode), cpu_fast_find(opcode)};
    return choice;
}

/* ---- Declining ---- */

static ptxl_status check_callee(const struct decoder *decoder, const struct ir_function *function,
                                const struct ir_instruction *instruction, struct diagnostic *diagnostic)
{
    struct ir_operand operand = ir_operands(function, instruction)[IR_CALL_CALLEE];
    if (operand.kind != IR_OPERAND_FUNCTION)
        return PTXL_OK;
    const struct ir_function *callee = &decoder->module->functions.items[operand.index];
    if (callee->is_defined || machine_service_find(callee->name))
        return PTXL_OK;
    return fail_at(diagnostic, PTXL_ERROR_DECLINED, instruction->line, 0,
                   "the cpu engine cannot call %s, which this module does not define", callee->name);
}

static ptxl_status check_function(struct decoder *decoder, const struct ir_function *function,
                                  struct diagnostic *diagnostic)
{
    if (function->sass_line)
        return fail_at(diagnostic, PTXL_ERROR_DECLINED, function->sass_line, 0,
                       "the cpu engine does not take inline SASS; only quick and quick-cpu do");
    const char *name = function->native_only;
    uint32_t line = name ? function->native_only_line : UINT32_MAX;
    for (uint32_t i = 0; i < function->instructions.count && function->instructions.items[i].line <= line; i++) {
        const struct ir_instruction *instruction = &function->instructions.items[i];
        const struct ir_opcode *opcode = &decoder->module->opcodes.items[instruction->opcode];
        if (!choose(decoder, instruction->opcode)->run) {
            name = opcode->spelling;
            line = instruction->line;
            break;
        }
        if (opcode->op == IR_OP_CALL && check_callee(decoder, function, instruction, diagnostic) != PTXL_OK)
            return diagnostic->status;
    }
    if (!name)
        return PTXL_OK;
    return fail_at(diagnostic, PTXL_ERROR_DECLINED, line, 0, "the cpu engine does not take %s; only native does", name);
}

/* ---- Operands ---- */

static struct cpu_operand immediate(uint64_t value)
{
    return (struct cpu_operand){.kind = CPU_OPERAND_IMMEDIATE, .value = value};
}

/* A list whose elements are still to be filled in. */
static struct cpu_operand new_list(struct decoder *decoder, uint32_t count)
{
    struct cpu_operand list = {.kind = CPU_OPERAND_LIST, .index = decoder->program->operands.count};
    if (ARRAY_RESERVE(&decoder->program->operands, count))
        decoder->program->operands.count += (uint32_t)(list.value = count);
    else
        decoder->out_of_memory = true;
    return list;
}

static struct cpu_operand decode_register(const struct decoder *decoder, struct ir_operand operand)
{
    uint8_t bits = ir_types[decoder->function->register_types.items[operand.index]].bits;
    return (struct cpu_operand){bits <= 32 ? CPU_OPERAND_NARROW : CPU_OPERAND_WIDE, bits,
                                operand.flags & IR_OPERAND_NEGATED, decoder->rows[operand.index], 0};
}

/* Its address within its own space. */
static struct cpu_operand decode_variable(const struct decoder *decoder, uint32_t index)
{
    const struct engine_kernel *kernel = &decoder->program->kernel;
    const struct ir_variable *variable = &decoder->module->variables.items[index];
    switch (variable->storage) {
    case IR_STORAGE_GLOBAL: return immediate(kernel->global_addresses[index]);
    case IR_STORAGE_SHARED: return immediate(IR_SHARED_START + kernel->layout->shared_offsets[index]);
    case IR_STORAGE_PARAMETER: return immediate(IR_PARAMETER_START + variable->offset);
    case IR_STORAGE_FRAME: return (struct cpu_operand){.kind = CPU_OPERAND_FRAME, .value = variable->offset};
    default: return immediate(variable->offset);
    }
}

static struct cpu_operand decode_address(struct decoder *decoder, struct ir_address address, bool generic)
{
    struct cpu_operand base = immediate(0);
    if (address.base.kind == IR_OPERAND_REGISTER) {
        base = decode_register(decoder, address.base);
    } else if (address.base.kind == IR_OPERAND_VARIABLE) {
        base = decode_variable(decoder, address.base.index);
        if (generic)
            base.value +=
                cpu_generic_base(decoder->program, decoder->module->variables.items[address.base.index].space);
    }
    base.value += (uint64_t)address.offset;
    return base;
}

/* How an instruction uses an operand, where that changes its meaning. */
enum use { USE_PLAIN, USE_GENERIC_ADDRESS, USE_PASSED };

static struct cpu_operand decode_operand(struct decoder *decoder, struct ir_operand operand, enum use use);

static struct cpu_operand decode_list(struct decoder *decoder, const struct ir_operand *items, uint32_t count,
                                      enum use use)
{
    struct cpu_operand list = new_list(decoder, count);
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < list.value; i++) {
        struct cpu_operand element = decode_operand(decoder, items[i], use);
        decoder->program->operands.items[list.index + i] = element;
        bytes += cpu_passed_bytes(&element);
    }
    decoder->program->call_bytes = MAX(decoder->program->call_bytes, bytes);
    return list;
}

static struct cpu_operand decode_passed_variable(const struct decoder *decoder, uint32_t index)
{
    const struct ir_variable *variable = &decoder->module->variables.items[index];
    if (variable->space != IR_SPACE_PARAM)
        return decode_variable(decoder, index);
    uint8_t kind = variable->storage == IR_STORAGE_FRAME ? CPU_OPERAND_FRAME_BYTES : CPU_OPERAND_PARAMETER_BYTES;
    return (struct cpu_operand){.kind = kind, .index = (uint32_t)variable->size, .value = variable->offset};
}

static struct cpu_operand decode_operand(struct decoder *decoder, struct ir_operand operand, enum use use)
{
    const struct ir_function *function = decoder->function;
    switch (operand.kind) {
    case IR_OPERAND_REGISTER: return decode_register(decoder, operand);
    case IR_OPERAND_IMMEDIATE:
        return immediate(function->constants.items[operand.index] ^ ((operand.flags & IR_OPERAND_NEGATED) != 0));
    case IR_OPERAND_SPECIAL: return (struct cpu_operand){.kind = CPU_OPERAND_SPECIAL, .index = operand.index};
    case IR_OPERAND_VARIABLE:
        return use == USE_PASSED ? decode_passed_variable(decoder, operand.index)
                                 : decode_variable(decoder, operand.index);
    case IR_OPERAND_FUNCTION: return immediate(ir_function_address(operand.index));
    case IR_OPERAND_TABLE: return immediate(function->branch_tables.items[operand.index].count);
    case IR_OPERAND_ADDRESS:
        return decode_address(decoder, ir_address_of(function, operand), use == USE_GENERIC_ADDRESS);
    case IR_OPERAND_LIST:
        return decode_list(decoder, operand.count ? &function->items.items[operand.index] : NULL, operand.count, use);
    default: return (struct cpu_operand){0};
    }
}

/* A .b128 value becomes a list of its two halves. */
static struct cpu_operand split_operand(struct decoder *decoder, struct cpu_operand whole)
{
    if (whole.kind == CPU_OPERAND_LIST || whole.kind == CPU_OPERAND_NONE)
        return whole;
    struct cpu_operand list = new_list(decoder, 2);
    for (uint32_t i = 0; i < list.value; i++)
        decoder->program->operands.items[list.index + i] = whole.bits == 128 ? cpu_half(&whole, i)
                                                           : i               ? immediate(0)
                                                                             : whole;
    return list;
}

/* ---- Code ---- */

static enum use use_of(const struct ir_opcode *opcode, unsigned operand)
{
    if (opcode->op == IR_OP_CALL)
        return USE_PASSED;
    bool generic = opcode->rules[operand].role == IR_ROLE_ADDRESS && opcode->space == IR_SPACE_GENERIC;
    return generic ? USE_GENERIC_ADDRESS : USE_PLAIN;
}

static void decode_instruction(struct decoder *decoder, struct cpu_instruction *decoded, struct cpu_detail *detail)
{
    struct cpu_program *program = decoder->program;
    const struct ir_instruction *instruction = &decoder->function->instructions.items[detail->instruction];
    const struct ir_opcode *opcode = &decoder->module->opcodes.items[instruction->opcode];
    const struct choice *choice = &decoder->choices[instruction->opcode];
    struct cpu_operand list = new_list(decoder, instruction->operand_count);
    for (uint32_t i = 0; i < list.value; i++) {
        struct cpu_operand operand =
            decode_operand(decoder, ir_operands(decoder->function, instruction)[i], use_of(opcode, i));
        if (opcode->rules[i].type == IR_B128)
            operand = split_operand(decoder, operand);
        program->operands.items[list.index + i] = operand;
    }
    detail->opcode = opcode;
    detail->arithmetic = choice->arithmetic;
    detail->operands = list.index;
    detail->line = instruction->line;
    decoded->run = opcode->op == IR_OP_RET && decoder->function->is_kernel ? cpu_run_exit : choice->run;
    if (instruction->guard != IR_NO_INDEX)
        decoded->guard = decoder->rows[instruction->guard] + instruction->guard_negated;
    if (choice->fast && !decoder->out_of_memory)
        cpu_fast_apply(choice->fast, decoder->level, opcode, &program->operands.items[list.index], decoded);
}

static bool decode_places(struct decoder *decoder, uint32_t function, const struct cpu_order *order)
{
    struct cpu_program *program = decoder->program;
    uint32_t entry = program->code.count, first_table = program->tables.count;
    if (!ARRAY_RESERVE(&program->code, order->places.count) || !ARRAY_RESERVE(&program->details, order->places.count) ||
        !ARRAY_RESERVE(&program->tables, order->tables.count))
        return false;
    for (uint32_t i = 0; i < order->tables.count; i++)
        program->tables.items[program->tables.count++] = entry + order->tables.items[i];
    for (uint32_t i = 0; i < order->places.count; i++) {
        const struct cpu_place *place = &order->places.items[i];
        struct cpu_instruction *instruction = &program->code.items[program->code.count++];
        struct cpu_detail *detail = &program->details.items[program->details.count++];
        *instruction = (struct cpu_instruction){.run = cpu_run_branch, .target = entry + place->target};
        *detail = (struct cpu_detail){.function = function, .instruction = place->instruction};
        if (place->instruction == IR_NO_INDEX)
            detail->line = detail[-1].line;
        else
            decode_instruction(decoder, instruction, detail);
        if (instruction->run == cpu_run_indexed_branch)
            instruction->target = first_table + place->target;
    }
    return true;
}

static bool decode_function(struct decoder *decoder, uint32_t index)
{
    struct cpu_program *program = decoder->program;
    const struct ir_function *function = decoder->function = &decoder->module->functions.items[index];
    struct cpu_function *decoded = &program->functions[index];
    if (!function->is_defined) {
        decoded->builtin = machine_service_find(function->name);
        decoded->callable = decoded->builtin != MACHINE_SERVICE_NONE;
        return true;
    }
    decoded->callable = !function->is_kernel;
    decoded->entry = program->code.count;
    decoded->rows.start = align_up(program->register_bytes, CPU_WIDE_ROW);
    decoder->rows = decoded->register_rows = calloc(function->register_types.count + 1, sizeof(uint32_t));

    struct cpu_order order = {0};
    bool done = decoded->register_rows && cpu_order_function(decoder->module, function, &order) &&
                cpu_assign_rows(decoder->module, function, &order, !decoder->for_stepping, &decoded->rows,
                                decoded->register_rows) &&
                decode_places(decoder, index, &order);
    cpu_order_release(&order);
    if (done) {
        program->register_bytes = decoded->rows.end;
        decoded->parameters = decode_list(decoder, function->parameters.items, function->parameters.count, USE_PASSED);
        decoded->results = decode_list(decoder, function->results.items, function->results.count, USE_PASSED);
    }
    if (!decoder->for_stepping) {
        free(decoded->register_rows);
        decoded->register_rows = NULL;
    }
    return done && !decoder->out_of_memory;
}

static ptxl_status decode_program(struct decoder *decoder, struct diagnostic *diagnostic)
{
    const struct ir_layout *layout = decoder->program->kernel.layout;
    for (uint32_t i = 0; i < layout->functions.count; i++)
        if (check_function(decoder, &decoder->module->functions.items[layout->functions.items[i]], diagnostic) !=
            PTXL_OK)
            return diagnostic->status;
    /* An instruction with no operands still points into the array. */
    if (!ARRAY_RESERVE(&decoder->program->operands, 1))
        return fail_memory(diagnostic);
    for (uint32_t i = 0; i < layout->functions.count; i++) {
        if (!decode_function(decoder, layout->functions.items[i]))
            return fail_memory(diagnostic);
        if (decoder->program->register_bytes > MAX_REGISTER_BYTES)
            return fail_at(diagnostic, PTXL_ERROR_LIMIT, decoder->function->line, 0,
                           "the registers of %s need more than 2 GiB for each warp", decoder->function->name);
    }
    return PTXL_OK;
}

ptxl_status cpu_program_decode(struct machine_device *device, const struct engine_kernel *kernel, bool for_stepping,
                               struct cpu_program **program, struct diagnostic *diagnostic)
{
    const struct ir_module *module = kernel->module;
    struct decoder decoder = {.module = module, .level = cpu_host_vector_level(), .for_stepping = for_stepping};
    decoder.program = calloc(1, sizeof *decoder.program);
    if (!decoder.program)
        return fail_memory(diagnostic);
    *decoder.program =
        (struct cpu_program){.device = device, .kernel = *kernel, .register_bytes = CPU_FIRST_REGISTER_ROW};
    decoder.program->functions = calloc(module->functions.count, sizeof(struct cpu_function));
    decoder.choices = calloc(module->opcodes.count, sizeof *decoder.choices);
    ptxl_status status =
        decoder.program->functions && decoder.choices ? decode_program(&decoder, diagnostic) : fail_memory(diagnostic);
    free(decoder.choices);
    if (status == PTXL_OK)
        *program = decoder.program;
    else
        cpu_program_free(decoder.program);
    return status;
}

void cpu_program_free(struct cpu_program *program)
{
    if (!program)
        return;
    const struct ir_layout *layout = program->kernel.layout;
    for (uint32_t i = 0; program->functions && i < layout->functions.count; i++)
        free(program->functions[layout->functions.items[i]].register_rows);
    free(program->functions);
    free(program->code.items);
    free(program->details.items);
    free(program->operands.items);
    free(program->tables.items);
    free(program);
}
