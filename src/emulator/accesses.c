/* Loads, stores and fences. Memory orders become the host's fences. */
#include "base/numbers.h"
#include "emulator/values.h"

enum { WORD = 4, MAX_WORDS = 4 };

static struct machine_access access_for(const struct op *op, enum machine_purpose purpose)
{
    const struct ir_opcode *opcode = &op->variant->opcode;
    uint32_t size = ir_types[opcode->type].bits / 8;
    return (struct machine_access){opcode->space, purpose, size, size};
}

static bool is_ordered(const struct op *op)
{
    return has_trait(op->variant, TRAIT_STRONG) || ir_has(&op->variant->opcode, IR_MOD_MMIO);
}

static bool locate(struct warp *warp, const struct op *op, struct machine_access access, uint32_t lanes,
                   uint8_t *pointers[WARP_SIZE])
{
    uint64_t addresses[WARP_SIZE];
    if (!emulator_addresses(warp, op, &op->address, lanes, addresses))
        return false;
    /* An index past a bank's end must not reach the next one. */
    FOR_EACH_LANE (lane, access.space == IR_SPACE_CONST ? lanes : 0)
        addresses[lane] = (uint64_t)op->address.bank * CUBIN_BANK_BYTES + MIN(addresses[lane], CUBIN_BANK_BYTES - 1U);
    return emulator_locate(warp, op, access, lanes, addresses, pointers);
}

void emulator_note_read(struct warp *warp, const struct op *op, uint32_t lanes, uint8_t *const pointers[WARP_SIZE],
                        const register_row values)
{
    uint64_t digest = 0, *last = &warp->last_polls[(size_t)(op - warp->module->code) % COUNT_OF(warp->last_polls)];
    FOR_EACH_LANE (lane, lanes)
        digest = (digest * 31 + (uintptr_t)pointers[lane]) * 0x9e3779b97f4a7c15 + values[lane];
    bool futile = digest == *last;
    *last = digest;
    warp->futile_polls = futile ? warp->futile_polls + 1 : 0;
    if (op->variant->opcode.space != IR_SPACE_SHARED)
        emulator_poll(warp, futile ? MACHINE_POLL_FUTILE : MACHINE_POLL_FRESH);
}

static void load_words(enum ir_type type, uint32_t lanes, uint8_t *const pointers[WARP_SIZE], register_row words[])
{
    unsigned size = ir_types[type].bits / 8;
    if (size <= WORD) {
        FOR_EACH_LANE (lane, lanes)
            words[0][lane] = (uint32_t)number(type, machine_load(pointers[lane], size));
        return;
    }
    for (unsigned i = 0; i < size / WORD; i += 2) {
        FOR_EACH_LANE (lane, lanes) {
            uint64_t pair = machine_load(pointers[lane] + i * WORD, 2 * WORD);
            words[i][lane] = (uint32_t)pair;
            words[i + 1][lane] = (uint32_t)(pair >> 32);
        }
    }
}

static const struct op *run_load(struct warp *warp, const struct op *op, uint32_t lanes)
{
    struct machine_access access = access_for(op, MACHINE_READ);
    /* One thread can read a fixed address for all. */
    bool alike = op->address.row == ROW_ZERO && (access.space == IR_SPACE_CONST || access.space == IR_SPACE_SHARED);
    uint32_t readers = alike ? lanes & -lanes : lanes;
    uint8_t *pointers[WARP_SIZE];
    if (!locate(warp, op, access, readers, pointers))
        return NULL;
    register_row words[MAX_WORDS];
    memset(words, 0, op->width * sizeof *words);
    bool ordered = is_ordered(op), locked = ordered && access.size == MAX_WORDS * WORD;
    if (locked)
        machine_begin_wide_access();
    load_words(op->variant->opcode.type, readers, pointers, words);
    if (locked)
        machine_end_wide_access();
    for (unsigned i = 0; i < op->width; i++) {
        if (alike)
            fill_row(words[i], words[i][first_lane(lanes)]);
        write_row(warp, op->destination + i, op->uniform ? ALL_LANES : lanes, words[i]);
    }
    /* A volatile read of shared memory is a plain LDS. */
    if (ordered || (access.space == IR_SPACE_SHARED && warp->path_count))
        emulator_note_read(warp, op, readers, pointers, words[0]);
    if (ordered)
        atomic_thread_fence(memory_order_acquire);
    return op + 1;
}

static const struct op *run_store(struct warp *warp, const struct op *op, uint32_t lanes)
{
    struct machine_access access = access_for(op, MACHINE_WRITE);
    uint8_t *pointers[WARP_SIZE];
    if (!locate(warp, op, access, lanes, pointers))
        return NULL;
    register_row *words = &warp->rows[op->sources[0].row];
    bool ordered = is_ordered(op), locked = ordered && access.size == MAX_WORDS * WORD;
    if (ordered)
        atomic_thread_fence(memory_order_release);
    if (locked)
        machine_begin_wide_access();
    FOR_EACH_LANE (lane, lanes) {
        if (access.size <= WORD)
            machine_store(pointers[lane], access.size, words[0][lane]);
        for (unsigned i = 0; i + 1 < access.size / WORD; i += 2)
            machine_store(pointers[lane] + i * WORD, 2 * WORD, (uint64_t)words[i + 1][lane] << 32 | words[i][lane]);
    }
    if (locked)
        machine_end_wide_access();
    return op + 1;
}

/* LDGSTS copies at once, so its waits have nothing to do. Where its predicate is false it writes zeros, and with .ZFILL
 * the low bits of the source's address say how many bytes at the end are zeros too. */
static const struct op *run_copy(struct warp *warp, const struct op *op, uint32_t lanes)
{
    struct machine_access write = access_for(op, MACHINE_WRITE);
    uint8_t *to[WARP_SIZE];
    uint64_t sources[WARP_SIZE];
    if (!locate(warp, op, write, lanes, to) || !emulator_addresses(warp, op, &op->copied, lanes, sources))
        return NULL;
    uint32_t readers = op->input_count ? lanes_where(warp, op->inputs[0]) : ALL_LANES;
    FOR_EACH_LANE (lane, lanes) {
        uint32_t zeros = has_trait(op->variant, TRAIT_ZFILL) ? sources[lane] % write.size : 0;
        struct machine_access read = {IR_SPACE_GLOBAL, MACHINE_READ, write.size - zeros, write.size};
        memset(to[lane], 0, write.size);
        if (!(readers >> lane & 1))
            continue;
        const uint8_t *from = emulator_locate_one(warp, op, read, lane, sources[lane] - zeros);
        if (!from)
            return NULL;
        memcpy(to[lane], from, read.size);
    }
    return op + 1;
}

static const struct op *run_space_query(struct warp *warp, const struct op *op, uint32_t lanes)
{
    uint64_t addresses[WARP_SIZE];
    uint32_t inside = 0;
    if (!emulator_addresses(warp, op, &op->address, lanes, addresses))
        return NULL;
    FOR_EACH_LANE (lane, lanes)
        inside |= lane_bit_if(emulator_space_of(addresses[lane]) == op->variant->opcode.space, lane);
    write_predicate(warp, op->outputs[0], lanes, inside);
    return op + 1;
}

/* Code from before memory orders spins on plain loads with a fence between them, so a fence counts as a poll. */
static const struct op *run_fence(struct warp *warp, const struct op *op, uint32_t lanes)
{
    (void)lanes;
    atomic_thread_fence(memory_order_seq_cst);
    emulator_poll(warp, MACHINE_POLL_FRESH);
    return op + 1;
}

static const struct op *run_nothing(struct warp *warp, const struct op *op, uint32_t lanes)
{
    (void)warp, (void)lanes;
    return op + 1;
}

/* ---- Decoding ---- */

/* The last letter of the mnemonic names the space. */
static REFINER(with_space)
{
    const char *name = sass_mnemonic(instruction);
    switch (name[strlen(name) - 1]) {
    case 'G': variant->opcode.space = IR_SPACE_GLOBAL; break;
    case 'S': variant->opcode.space = IR_SPACE_SHARED; break;
    case 'L': variant->opcode.space = IR_SPACE_LOCAL; break;
    case 'C': variant->opcode.space = IR_SPACE_CONST; break;
    default: break;
    }
    return true;
}

/* The forms that report on sparse memory are not modelled. */
static REFINER(without_predicates)
{
    for (unsigned i = 0; i < instruction->operand_count; i++)
        if (instruction->operands[i].kind == SASS_PREDICATE)
            return false;
    return with_space(variant, instruction, written);
}

static REFINER(as_atomic)
{
    struct ir_opcode *opcode = &variant->opcode;
    if (has_trait(variant, TRAIT_CAST))
        emulator_add_modifier(variant, IR_MOD_CAS);
    bool exchanges = ir_has(opcode, IR_MOD_CAS) || ir_has(opcode, IR_MOD_EXCH);
    return (opcode->type != IR_B128 || exchanges) && (opcode->type != IR_F32 || ir_has(opcode, IR_MOD_FTZ)) &&
           with_space(variant, instruction, written);
}

/* With no clusters, .D is the same as .S. */
static REFINER(as_space_query)
{
    variant->opcode.space = sass_has_modifier(instruction, "G")   ? IR_SPACE_GLOBAL
                            : sass_has_modifier(instruction, "L") ? IR_SPACE_LOCAL
                                                                  : IR_SPACE_SHARED;
    return true;
}

const struct mnemonic emulator_accesses[] = {
    {"LD LDG LDS LDL LDC ULDC", run_load, NULL, IR_OP_LD, IR_U32, "IL IS ISL", without_predicates},
    {"ST STG STS STL", run_store, NULL, IR_OP_ST, IR_U32, NULL, with_space},
    {"ATOM ATOMG ATOMS REDG", emulator_run_atomic, NULL, IR_OP_ATOM, IR_U32, "SAFEADD ARRIVE", as_atomic},
    {"LDGSTS", run_copy, NULL, IR_OP_ST, IR_U32, NULL, with_space},
    {"QSPC", run_space_query, NULL, IR_OP_ISSPACEP, IR_NONE, NULL, as_space_query},
    {"MEMBAR", run_fence, NULL, IR_OP_FENCE, IR_NONE, NULL, NULL},
    {"NOP CCTL CCTLL ERRBAR CGAERRBAR DEPBAR LDGDEPBAR FENCE PMTRIG PREEXIT ACQBULK", run_nothing, NULL, IR_OP_FENCE,
     IR_NONE, NULL, NULL},
    {0},
};
