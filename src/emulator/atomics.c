/* ATOM, ATOMG, ATOMS and REDG. */
#include "emulator/values.h"

enum { MAX_WORDS = 4 };

/* One lane's operands and result, as words. */
struct update {
    uint8_t *pointer;
    uint32_t b[MAX_WORDS], c[MAX_WORDS], old[MAX_WORDS];
};

static void exchange_wide(const struct ir_opcode *opcode, struct update *update)
{
    bool compares = ir_has(opcode, IR_MOD_CAS);
    uint64_t old[2], fresh[2];
    memcpy(fresh, compares ? update->c : update->b, sizeof fresh);
    atomic_thread_fence(memory_order_seq_cst);
    machine_begin_wide_access();
    for (unsigned half = 0; half < 2; half++)
        old[half] = machine_load(update->pointer + half * sizeof *old, sizeof *old);
    for (unsigned half = 0; half < 2 && (!compares || memcmp(old, update->b, sizeof old) == 0); half++)
        machine_store(update->pointer + half * sizeof *old, sizeof *old, fresh[half]);
    machine_end_wide_access();
    atomic_thread_fence(memory_order_seq_cst);
    memcpy(update->old, old, sizeof old);
}

static void update_elements(const struct ir_opcode *opcode, enum ir_space space, struct update *update)
{
    unsigned size = ir_types[opcode->type].bits / 8;
    for (unsigned at = 0; at < opcode->vector * size; at += size) {
        uint64_t b = 0, c = 0, old, fresh;
        memcpy(&b, (uint8_t *)update->b + at, size);
        memcpy(&c, (uint8_t *)update->c + at, size);
        do {
            old = machine_load(update->pointer + at, size);
            fresh = ir_has(opcode, IR_MOD_POPC) ? old + 1 : arithmetic_atomic(opcode, space, old, b, c);
        } while (!machine_replace(update->pointer + at, size, old, fresh));
        memcpy((uint8_t *)update->old + at, &old, size);
    }
}

/* A generic atomic does nothing where the hardware lacks it, and says so in its predicate. Then ptxas's code takes
 * another way. */
static uint32_t able_lanes(const struct op *op, uint32_t lanes, const uint64_t addresses[WARP_SIZE])
{
    const struct ir_opcode *opcode = &op->variant->opcode;
    if (opcode->space != IR_SPACE_GENERIC || op->outputs[0] == PREDICATE_SINK)
        return lanes;
    bool in_shared = !ir_is_float(opcode->type) &&
                     (ir_types[opcode->type].bits == 32 || ir_has(opcode, IR_MOD_CAS) || ir_has(opcode, IR_MOD_EXCH));
    FOR_EACH_LANE (lane, lanes) {
        enum ir_space space = emulator_space_of(addresses[lane]);
        if (space == IR_SPACE_LOCAL || (space == IR_SPACE_SHARED && !in_shared))
            lanes &= ~(1U << lane);
    }
    return lanes;
}

const struct op *emulator_run_atomic(struct warp *warp, const struct op *op, uint32_t lanes)
{
    const struct ir_opcode *opcode = &op->variant->opcode;
    uint32_t size = ir_types[opcode->type].bits / 8 * opcode->vector, count = size / sizeof(uint32_t);
    uint64_t addresses[WARP_SIZE];
    uint8_t *pointers[WARP_SIZE];
    if (!emulator_addresses(warp, op, &op->address, lanes, addresses))
        return NULL;
    uint32_t able = able_lanes(op, lanes, addresses);
    if (!emulator_locate(warp, op, (struct machine_access){opcode->space, MACHINE_UPDATE, size, size}, able, addresses,
                         pointers))
        return NULL;
    register_row results[MAX_WORDS] = {{0}};
    FOR_EACH_LANE (lane, able) {
        struct update update = {.pointer = pointers[lane]};
        for (unsigned i = 0; i < count; i++) {
            update.b[i] = warp->rows[op->sources[0].row + i][lane];
            update.c[i] = warp->rows[op->sources[1].row + i][lane];
        }
        if (opcode->type == IR_B128)
            exchange_wide(opcode, &update);
        else
            update_elements(opcode, opcode->space, &update);
        /* .CAST gives whether it stored. */
        if (has_trait(op->variant, TRAIT_CAST))
            results[0][lane] = memcmp(update.old, update.b, size) == 0;
        else
            for (unsigned i = 0; i < count; i++)
                results[i][lane] = update.old[i];
    }
    for (unsigned i = 0; i < op->width; i++)
        write_row(warp, op->destination + i, lanes, results[i]);
    write_predicate(warp, op->outputs[0], lanes, able);
    if (op->width)
        emulator_note_read(warp, op, able, pointers, results[0]);
    return op + 1;
}
