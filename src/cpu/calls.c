/* Calls and the stack. Each function has rows of its own, so a call saves registers only when it enters a function
 * that the thread is already in. */
#include "base/numbers.h"
#include "cpu/handlers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* What a call costs of the stack besides its frame, as a return address would. */
enum { CALL_BYTES = 16 };

bool cpu_set_stack_top(struct cpu_warp *warp, const struct cpu_instruction *instruction, unsigned lane, uint64_t top)
{
    struct cpu_thread *thread = &warp->threads[lane];
    if (top + (uint64_t)thread->calls.count * CALL_BYTES + thread->saved.count * sizeof(uint64_t) > CPU_STACK_BYTES) {
        cpu_fault(warp, instruction, lane, "stack overflow: more than %d KiB of stack, %u calls deep",
                  CPU_STACK_BYTES / 1024, thread->calls.count);
        return false;
    }
    if (top > thread->capacity) {
        uint32_t capacity = (uint32_t)MAX(top, 2ULL * thread->capacity);
        uint8_t *stack = realloc(thread->stack, capacity);
        if (!stack) {
            cpu_fault_memory(warp);
            return false;
        }
        memset(stack + thread->capacity, 0, capacity - thread->capacity);
        thread->stack = stack;
        thread->capacity = capacity;
    }
    thread->top = (uint32_t)top;
    return true;
}

/* ---- Arguments and results ---- */

uint32_t cpu_passed_bytes(const struct cpu_operand *operand)
{
    bool in_memory = operand->kind == CPU_OPERAND_FRAME_BYTES || operand->kind == CPU_OPERAND_PARAMETER_BYTES;
    return in_memory ? operand->index : MAX(operand->bits, 64U) / 8;
}

static uint64_t read_scalar(struct cpu_warp *warp, const struct cpu_operand *operand, unsigned lane)
{
    if (operand->kind == CPU_OPERAND_NARROW)
        return ((const uint32_t *)(warp->registers + operand->index))[lane];
    if (operand->kind == CPU_OPERAND_WIDE)
        return ((const uint64_t *)(warp->registers + operand->index))[lane];
    uint64_t values[WARP_SIZE];
    cpu_gather(warp, operand, 64, values);
    return values[lane];
}

/* Fills `size` bytes, with zeros past the operand's own. */
static void read_passed(struct cpu_warp *warp, const struct cpu_operand *operand, unsigned lane, uint8_t *bytes,
                        uint32_t size)
{
    const struct cpu_thread *thread = &warp->threads[lane];
    memset(bytes, 0, size);
    size = MIN(size, cpu_passed_bytes(operand));
    if (size && operand->kind == CPU_OPERAND_FRAME_BYTES) {
        memcpy(bytes, thread->stack + thread->frame + operand->value, size);
    } else if (operand->kind == CPU_OPERAND_PARAMETER_BYTES) {
        memcpy(bytes, cpu_launch_of(warp->worker)->parameters + operand->value, size);
    } else if (operand->bits == 128) {
        struct cpu_operand low = cpu_half(operand, 0), high = cpu_half(operand, 1);
        memcpy(bytes, (uint64_t[]){read_scalar(warp, &low, lane), read_scalar(warp, &high, lane)}, size);
    } else {
        uint64_t value = read_scalar(warp, operand, lane);
        memcpy(bytes, &value, size);
    }
}

static void write_passed(struct cpu_warp *warp, const struct cpu_operand *operand, unsigned lane, const uint8_t *bytes)
{
    const struct cpu_thread *thread = &warp->threads[lane];
    if (operand->kind == CPU_OPERAND_FRAME_BYTES) {
        if (operand->index)
            memcpy(thread->stack + thread->frame + operand->value, bytes, operand->index);
        return;
    }
    for (unsigned half = 0; half < cpu_passed_bytes(operand) / 8; half++, bytes += 8) {
        struct cpu_operand part = operand->bits == 128 ? cpu_half(operand, half) : *operand;
        uint64_t values[WARP_SIZE];
        memcpy(&values[lane], bytes, sizeof values[lane]);
        cpu_scatter(warp, &part, IR_B64, 1U << lane, values);
    }
}

/* Values cross between frames in the worker's buffer, laid out for the list that receives them. Only an indirect call
 * can have lists that differ, and then what is missing is zero. */
static void pack(struct cpu_warp *warp, unsigned lane, const struct cpu_operand *from, const struct cpu_operand *to)
{
    static const struct cpu_operand missing;
    uint8_t *bytes = warp->worker->call_buffer;
    for (unsigned i = 0; i < cpu_element_count(to); i++) {
        uint32_t size = cpu_passed_bytes(cpu_element(warp->program, to, i));
        read_passed(warp, i < cpu_element_count(from) ? cpu_element(warp->program, from, i) : &missing, lane, bytes,
                    size);
        bytes += size;
    }
}

static void unpack(struct cpu_warp *warp, unsigned lane, const struct cpu_operand *to)
{
    const uint8_t *bytes = warp->worker->call_buffer;
    for (unsigned i = 0; i < cpu_element_count(to); i++) {
        write_passed(warp, cpu_element(warp->program, to, i), lane, bytes);
        bytes += cpu_passed_bytes(cpu_element(warp->program, to, i));
    }
}

/* ---- Recursion ---- */

static bool is_running(const struct cpu_thread *thread, uint32_t function)
{
    for (uint32_t i = thread->calls.count; i-- > 0;)
        if (thread->calls.items[i].callee == function)
            return true;
    return false;
}

static uint32_t row_count(const struct cpu_rows *rows)
{
    return (uint32_t)((rows->narrow - rows->start) / CPU_WIDE_ROW + (rows->end - rows->narrow) / CPU_NARROW_ROW);
}

static bool save_registers(struct cpu_warp *warp, unsigned lane, const struct cpu_rows *rows)
{
    struct cpu_thread *thread = &warp->threads[lane];
    if (!ARRAY_RESERVE(&thread->saved, row_count(rows)))
        return false;
    for (uint64_t row = rows->start; row < rows->narrow; row += CPU_WIDE_ROW)
        thread->saved.items[thread->saved.count++] = ((uint64_t *)(warp->registers + row))[lane];
    for (uint64_t row = rows->narrow; row < rows->end; row += CPU_NARROW_ROW)
        thread->saved.items[thread->saved.count++] = ((uint32_t *)(warp->registers + row))[lane];
    return true;
}

static void restore_registers(struct cpu_warp *warp, unsigned lane, const struct cpu_rows *rows)
{
    struct cpu_thread *thread = &warp->threads[lane];
    uint32_t next = thread->saved.count -= row_count(rows);
    for (uint64_t row = rows->start; row < rows->narrow; row += CPU_WIDE_ROW)
        ((uint64_t *)(warp->registers + row))[lane] = thread->saved.items[next++];
    for (uint64_t row = rows->narrow; row < rows->end; row += CPU_NARROW_ROW)
        ((uint32_t *)(warp->registers + row))[lane] = (uint32_t)thread->saved.items[next++];
}

/* ---- Instructions ---- */

static bool call_builtin(struct cpu_warp *warp, const struct cpu_instruction *instruction, unsigned lane,
                         enum machine_service builtin)
{
    const struct cpu_operand *operands = cpu_operands(warp, cpu_detail(warp, instruction));
    const struct cpu_operand *list = &operands[IR_CALL_ARGUMENTS];
    uint64_t arguments[MACHINE_MAX_SERVICE_ARGUMENTS] = {0};
    for (unsigned i = 0; i < MIN(cpu_element_count(list), MACHINE_MAX_SERVICE_ARGUMENTS); i++)
        read_passed(warp, cpu_element(warp->program, list, i), lane, (uint8_t *)&arguments[i], sizeof arguments[i]);
    uint64_t result = 0;
    if (!cpu_call_builtin(warp, instruction, lane, builtin, arguments, &result))
        return false;
    pack(warp, lane, &(struct cpu_operand){.kind = CPU_OPERAND_IMMEDIATE, .value = result}, &operands[IR_CALL_RESULTS]);
    unpack(warp, lane, &operands[IR_CALL_RESULTS]);
    warp->lanes.pc[lane] = cpu_pc(warp, instruction) + 1;
    return true;
}

static bool enter_function(struct cpu_warp *warp, const struct cpu_instruction *instruction, unsigned lane,
                           uint32_t index)
{
    const struct engine_kernel *kernel = &warp->program->kernel;
    const struct ir_function *function = &kernel->module->functions.items[index];
    const struct cpu_function *callee = &warp->program->functions[index];
    struct cpu_thread *thread = &warp->threads[lane];
    pack(warp, lane, &cpu_operands(warp, cpu_detail(warp, instruction))[IR_CALL_ARGUMENTS], &callee->parameters);

    bool again = is_running(thread, index);
    struct cpu_return record = {cpu_pc(warp, instruction), index, thread->frame, thread->top, again};
    if (!ARRAY_PUSH(&thread->calls, record) || (again && !save_registers(warp, lane, &callee->rows))) {
        cpu_fault_memory(warp);
        return false;
    }
    uint64_t frame = align_up(thread->top, MAX(function->frame_alignment, 1));
    if (!cpu_set_stack_top(warp, instruction, lane, frame + function->frame_bytes))
        return false;
    thread->frame = (uint32_t)frame;
    unpack(warp, lane, &callee->parameters);
    warp->lanes.pc[lane] = callee->entry;
    warp->lanes.depth[lane]++;
    return true;
}

const struct cpu_instruction *cpu_run_call(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                           uint32_t lanes)
{
    const struct cpu_program *program = warp->program;
    uint64_t addresses[WARP_SIZE];
    cpu_gather(warp, &cpu_operands(warp, cpu_detail(warp, instruction))[IR_CALL_CALLEE], 64, addresses);
    FOR_EACH_LANE (lane, lanes) {
        uint64_t index = addresses[lane] / IR_FUNCTION_ADDRESS_STEP - 1;
        if (addresses[lane] % IR_FUNCTION_ADDRESS_STEP || index >= program->kernel.module->functions.count ||
            !program->functions[index].callable)
            return cpu_fault(warp, instruction, lane, "call to 0x%" PRIx64 ", which is not a function",
                             addresses[lane]);
        enum machine_service builtin = program->functions[index].builtin;
        if (!(builtin ? call_builtin(warp, instruction, lane, builtin)
                      : enter_function(warp, instruction, lane, (uint32_t)index)))
            break;
    }
    return cpu_leave_after(warp, instruction, warp->running & ~lanes);
}

const struct cpu_instruction *cpu_run_return(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                             uint32_t lanes)
{
    const struct cpu_function *callee = &warp->program->functions[cpu_detail(warp, instruction)->function];
    FOR_EACH_LANE (lane, lanes) {
        struct cpu_thread *thread = &warp->threads[lane];
        struct cpu_return record = thread->calls.items[--thread->calls.count];
        const struct cpu_operand *results =
            &cpu_operands(warp, &warp->program->details.items[record.call])[IR_CALL_RESULTS];
        pack(warp, lane, &callee->results, results);
        if (record.saved_registers)
            restore_registers(warp, lane, &callee->rows);
        thread->frame = record.frame;
        thread->top = record.top;
        unpack(warp, lane, results);
        warp->lanes.pc[lane] = record.call + 1;
        warp->lanes.depth[lane]--;
    }
    /* Returns spend the turn rather than calls, so endless recursion overflows one warp's stacks and not all. */
    cpu_spend(warp, lanes);
    return cpu_leave_after(warp, instruction, warp->running & ~lanes);
}

const struct cpu_instruction *cpu_run_alloca(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                             uint32_t lanes)
{
    const struct cpu_operand *operands = cpu_operands(warp, cpu_detail(warp, instruction));
    uint64_t sizes[WARP_SIZE], addresses[WARP_SIZE], alignment = MAX((uint32_t)operands[2].value, 16);
    cpu_gather(warp, &operands[1], 64, sizes);
    FOR_EACH_LANE (lane, lanes) {
        uint64_t offset = align_up(warp->threads[lane].top, alignment);
        addresses[lane] = IR_LOCAL_START + offset;
        if (!cpu_set_stack_top(warp, instruction, lane, offset + MIN(sizes[lane], UINT32_MAX)))
            return cpu_leave(warp);
    }
    cpu_scatter(warp, &operands[0], IR_B64, lanes, addresses);
    return instruction + 1;
}

const struct cpu_instruction *cpu_run_stack_save(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                                 uint32_t lanes)
{
    uint64_t tops[WARP_SIZE];
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        tops[lane] = warp->threads[lane].top;
    cpu_scatter(warp, cpu_operands(warp, cpu_detail(warp, instruction)), IR_B64, lanes, tops);
    return instruction + 1;
}

const struct cpu_instruction *cpu_run_stack_restore(struct cpu_warp *warp, const struct cpu_instruction *instruction,
                                                    uint32_t lanes)
{
    const struct cpu_detail *detail = cpu_detail(warp, instruction);
    uint32_t frame_bytes = warp->program->kernel.module->functions.items[detail->function].frame_bytes;
    uint64_t tops[WARP_SIZE];
    cpu_gather(warp, cpu_operands(warp, detail), 32, tops);
    FOR_EACH_LANE (lane, lanes) {
        struct cpu_thread *thread = &warp->threads[lane];
        if (tops[lane] < thread->frame + frame_bytes || tops[lane] > thread->capacity)
            return cpu_fault(warp, instruction, lane, "0x%" PRIx64 " did not come from a stacksave in this call",
                             tops[lane]);
        thread->top = (uint32_t)tops[lane];
    }
    return instruction + 1;
}
