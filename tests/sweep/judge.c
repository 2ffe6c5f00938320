/* Whether two results can both be right. */
#include "base/numbers.h"
#include "machine/arithmetic_parts.h"
#include "sweep.h"

#include <inttypes.h>
#include <math.h>

/* ---- NaN payloads ---- */

static bool computes_floats(const struct ir_opcode *opcode, unsigned column)
{
    if (opcode->op == IR_OP_SELP || opcode->op == IR_OP_SLCT || opcode->op == IR_OP_COPYSIGN)
        return false;
    return ir_is_float(output_type(opcode, column)) && !(is_atomic(opcode) && column >= ATOMIC_RETURNED);
}

struct output without_payloads(const struct ir_opcode *opcode, struct output output)
{
    enum ir_type type = opcode->type == IR_TF32 ? IR_F32 : opcode->type;
    for (unsigned column = 0; column < OUTPUT_WORDS; column++) {
        if (!computes_floats(opcode, column))
            continue;
        unsigned width = element_bits(type),
                 count = MIN(64 / width, (unsigned)opcode->vector * ir_types[type].elements);
        for (unsigned i = 0; i < count; i++)
            if (float_is_nan(format_of(type), element(type, output.words[column], i)))
                output.words[column] |= low_bits(UINT64_MAX, width) << i * width;
    }
    return output;
}

/* ---- The ISA's bounds on approximate functions ---- */

static double value_of(enum ir_type type, uint64_t word, unsigned index)
{
    struct real value = real_from_float(format_of(type), element(type, word, index));
    return as_f64(real_to_float(value, format_of(IR_F64), ROUND_NEAREST_EVEN));
}

static double smallest_normal(enum ir_type type)
{
    return value_of(type, float_smallest_normal(format_of(type)), 0);
}

static double last_place(enum ir_type type, double value)
{
    return ldexp(1, ilogb(fmax(fabs(value), smallest_normal(type))) - format_of(type).fraction_bits);
}

/* How far a result near `y` may lie from the true one, for the first source `x`. */
static double error_bound(const struct ir_opcode *opcode, double x, double y)
{
    enum ir_type type = opcode->type;
    bool is_half = type == IR_F16 || type == IR_F16X2;
    y = fabs(y);
    /* The ISA gives no figure for f64: these are the 20 bits kept with .ftz, and a few last places without. */
    if (type == IR_F64)
        return ir_has(opcode, IR_MOD_FTZ) ? y * exp2(-19) : 2 * last_place(type, y);
    switch (opcode->op) {
    case IR_OP_RCP: return last_place(type, y);
    case IR_OP_DIV: return 2 * last_place(type, y);
    case IR_OP_SQRT: return y * exp2(-23);
    case IR_OP_RSQRT: return y * exp2(-22.9);
    case IR_OP_LG2: return exp2(-22) * (x > 0.5 && x < 2 ? 1 : y);
    case IR_OP_EX2: return type == IR_F32 ? 2 * last_place(type, y) : y * exp2(is_half ? -9.9 : -7);
    case IR_OP_TANH: return type == IR_F32 ? y * exp2(-11) : exp2(is_half ? -10.987 : -8);
    default: return fabs(x) <= 2 * M_PI ? exp2(-20.5) : fabs(x) <= 100 * M_PI ? exp2(-14.7) : INFINITY;
    }
}

/* One result may be the correctly rounded one, which itself lies up to half a last place from the truth. */
static bool within_bound(const struct ir_opcode *opcode, double x, double a, double b)
{
    enum ir_type type = opcode->type;
    if (isnan(a) || isnan(b))
        return isnan(a) && isnan(b);
    if (a == b)
        return !signbit(a) == !signbit(b);
    /* At the ends of the range, the error may carry a result over into infinity or under into a flushed zero. */
    double largest = value_of(type, float_largest(format_of(type)), 0);
    double smallest =
        ir_has(opcode, IR_MOD_FTZ) && opcode->op != IR_OP_SIN && opcode->op != IR_OP_COS && opcode->op != IR_OP_LG2
            ? smallest_normal(type)
            : 0;
    a = copysign(fmin(fmax(fabs(a), smallest), largest), a);
    b = copysign(fmin(fmax(fabs(b), smallest), largest), b);
    double larger = fmax(fabs(a), fabs(b));
    double rounding = last_place(type, larger) / (larger < smallest_normal(type) ? 1 : 2);
    return fabs(a - b) <= error_bound(opcode, x, larger) + rounding;
}

bool outputs_agree(const struct probe *probe, const struct input *input, struct output a, struct output b)
{
    const struct ir_opcode *opcode = probe->opcode;
    if (memcmp(&a, &b, sizeof a) == 0)
        return true;
    if (!is_approximate(opcode)) {
        a = without_payloads(opcode, a);
        b = without_payloads(opcode, b);
        return memcmp(&a, &b, sizeof a) == 0;
    }
    enum ir_type type = opcode->type;
    for (unsigned i = 0; i < ir_types[type].elements; i++)
        if (!within_bound(opcode, value_of(type, input->words[0], i), value_of(type, a.words[0], i),
                          value_of(type, b.words[0], i)))
            return false;
    return true;
}

/* ---- Reports ---- */

static void write_outputs(struct text *text, const struct ir_opcode *opcode, struct output output)
{
    for (unsigned column = 0; column < OUTPUT_WORDS; column++)
        if (output_type(opcode, column) != IR_NONE)
            text_format(text, " 0x%" PRIx64, output.words[column]);
}

void row_write(struct text *text, const struct ir_opcode *opcode, const struct input *input, struct output output)
{
    text_put(text, opcode->spelling);
    for (unsigned column = 0; column < INPUT_WORDS; column++) {
        unsigned bits = MIN(64, opcode->vector * ir_types[input_type(opcode, column)].bits);
        if (bits)
            text_format(text, " 0x%" PRIx64, low_bits(input->words[column], bits));
    }
    text_put(text, " ->");
    write_outputs(text, opcode, output);
}

size_t batch_compare(const struct batch *batch, const char *name, const struct output *outputs,
                     const char *reference_name, const struct output *reference)
{
    static const char *const shapes[] = {"plain",    "immediate", "field", "chained",
                                         "in place", "guarded",   "wider", "via shared"};
    enum { SHOWN = 3 };
    if (!outputs || !reference)
        return batch->count;
    struct text report = {0};
    size_t wrong_probes = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const struct probe *probe = &batch->probes[i];
        unsigned wrong = 0;
        for (size_t row = i * batch->cases; row < (i + 1) * batch->cases && wrong < SHOWN; row++) {
            if (outputs_agree(probe, &batch->inputs[row], outputs[row], reference[row]))
                continue;
            wrong++;
            row_write(&report, probe->opcode, &batch->inputs[row], reference[row]);
            text_format(&report, "  # on %s, but %s gives", reference_name, name);
            write_outputs(&report, probe->opcode, outputs[row]);
            text_format(&report, " (%s, source %u, case %zu)\n", shapes[probe->shape], probe->column,
                        row % batch->cases);
        }
        wrong_probes += wrong > 0;
    }
    if (report.bytes)
        fputs(report.bytes, stdout);
    text_release(&report);
    return wrong_probes;
}
