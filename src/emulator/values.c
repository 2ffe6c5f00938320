#include "emulator/values.h"

static uint32_t adjusted(const struct source *source, uint32_t word)
{
    word >>= source->shift;
    if (source->doubled)
        word = (word & 0xffff) * 0x10001;
    if (source->swapped)
        word = word << 16 | word >> 16;
    return (word & source->keep) ^ source->flip;
}

static void adjust_row(const struct source *source, const uint32_t *restrict from, uint32_t *restrict to)
{
    const struct source copy = *source;
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        to[lane] = adjusted(&copy, from[lane]);
}

static bool read_constant(struct warp *warp, const struct op *op, uint32_t lanes, const struct source *source,
                          uint32_t size, uint64_t *value)
{
    uint64_t address = (uint64_t)source->bank * CUBIN_BANK_BYTES + (uint16_t)source->value;
    struct machine_access access = {IR_SPACE_CONST, MACHINE_READ, size, size};
    const uint8_t *pointer = emulator_locate_one(warp, op, access, first_lane(lanes), address);
    if (pointer)
        *value = machine_load(pointer, size);
    return pointer;
}

/* Any source but a plain register. */
static bool gather_into_scratch(struct warp *warp, const struct op *op, const struct source *source, unsigned index,
                                struct values *values)
{
    bool wide = op->variant->wide_sources >> index & 1;
    register_row *scratch = values->scratch[index];
    uint32_t low_flip = -(uint32_t)source->flips_low;
    values->low[index] = scratch[0];
    values->high[index] = wide ? scratch[1] : warp->rows[ROW_ZERO];
    if (source->kind == SOURCE_ADJUSTED_ROW) {
        adjust_row(source, warp->rows[source->row + wide], scratch[wide]);
        for (unsigned lane = 0; wide && lane < WARP_SIZE; lane++)
            scratch[0][lane] = warp->rows[source->row][lane] ^ low_flip;
        return true;
    }
    uint64_t value = (uint64_t)source->value;
    if (source->kind == SOURCE_CONSTANT && !read_constant(warp, op, values->lanes, source, wide ? 8 : 4, &value))
        return false;
    fill_row(scratch[wide], adjusted(source, (uint32_t)(value >> 32 * wide)));
    if (wide)
        fill_row(scratch[0], (uint32_t)value ^ low_flip);
    return true;
}

static bool gather_sparing_nans(struct warp *warp, const struct op *op, unsigned index, struct values *values)
{
    const struct source *source = &op->sources[index];
    struct source bare = *source;
    bare.keep = UINT32_MAX;
    bare.flip = 0;
    if (!gather_into_scratch(warp, op, &bare, index, values))
        return false;
    struct float_format format = format_of(op->variant->opcode.source_type);
    uint32_t *signs = values->scratch[index][op->variant->wide_sources >> index & 1];
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        if (!float_is_nan(format, source_of(values, index, lane)))
            signs[lane] = (signs[lane] & source->keep) ^ source->flip;
    return true;
}

inline bool emulator_gather(struct warp *warp, const struct op *op, uint32_t lanes, struct values *values)
{
    values->lanes = lanes;
    for (unsigned i = 0; i < MAX_SOURCES; i++) {
        const struct source *source = &op->sources[i];
        values->low[i] = warp->rows[source->row];
        values->high[i] = warp->rows[op->variant->wide_sources >> i & 1 ? source->row + 1 : ROW_ZERO];
        if (source->kind == SOURCE_ROW)
            continue;
        if (!(op->variant->spares_nans ? gather_sparing_nans(warp, op, i, values)
                                       : gather_into_scratch(warp, op, source, i, values)))
            return false;
    }
    for (unsigned i = 0; i < MAX_INPUTS; i++)
        values->inputs[i] = i < op->input_count ? lanes_where(warp, op->inputs[i]) : 0;
    values->outputs[0] = values->outputs[1] = 0;
    return true;
}

inline void emulator_scatter(struct warp *warp, const struct op *op, const struct values *values)
{
    unsigned first = first_lane(values->lanes);
    for (unsigned i = 0; i < op->width; i++) {
        if (op->uniform)
            fill_row(warp->rows[op->destination + i], values->result[i][first]);
        else
            write_row(warp, op->destination + i, values->lanes, values->result[i]);
    }
    for (unsigned i = 0; i < MAX_OUTPUTS; i++) {
        if (op->outputs[i] >= PREDICATE_UNIFORM)
            warp->predicates[op->outputs[i]] = -(values->outputs[i] >> first & 1);
        else
            write_predicate(warp, op->outputs[i], values->lanes, values->outputs[i]);
    }
}

const struct op *emulator_run_value(struct warp *warp, const struct op *op, uint32_t lanes)
{
    struct values values;
    if (!emulator_gather(warp, op, lanes, &values))
        return NULL;
    op->variant->arithmetic(op, &values);
    emulator_scatter(warp, op, &values);
    return op + 1;
}

void emulator_as_ptx(const struct op *op, struct values *values)
{
    FOR_EACH_LANE (lane, values->lanes)
        set_result(values, lane,
                   ptx_result(op->variant, source_of(values, 0, lane), source_of(values, 1, lane),
                              source_of(values, 2, lane)));
}
