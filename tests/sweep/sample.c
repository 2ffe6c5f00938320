/* The form in which the hardware's results are kept. */
#include "sweep.h"

#include <xxhash.h>

enum { APPROXIMATE_ROWS = 96 };

enum { APPROXIMATE, ATOMIC, SET, SETP, CONVERT, FLOAT, INTEGER };

const char *const sample_files[SAMPLE_FILE_COUNT] = {
    [APPROXIMATE] = "approximate.cases",
    [ATOMIC] = "atomic.digests",
    [SET] = "set.digests",
    [SETP] = "setp.digests",
    [CONVERT] = "convert.digests",
    [FLOAT] = "float.digests",
    [INTEGER] = "integer.digests",
};

void sample_list(struct probes *probes)
{
    probes_list(probes, SAMPLE_SM);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < probes->list.count; i++) {
        struct probe probe = probes->list.items[i];
        probe.cases = is_approximate(probe.opcode) ? APPROXIMATE_ROWS : probe.cases / 4;
        if ((probe.shape == SHAPE_PLAIN || probe.shape == SHAPE_VIA_SHARED) && !is_ordered(probe.opcode))
            probes->list.items[kept++] = probe;
    }
    probes->list.count = kept;
}

unsigned sample_file(const struct probe *probe)
{
    if (is_approximate(probe->opcode))
        return APPROXIMATE;
    switch (probe->opcode->op) {
    case IR_OP_ATOM:
    case IR_OP_RED: return ATOMIC;
    case IR_OP_SET: return SET;
    case IR_OP_SETP: return SETP;
    case IR_OP_CVT:
    case IR_OP_CVT_PACK: return CONVERT;
    default: return ir_types[probe->opcode->type].type_class == IR_CLASS_FLOAT ? FLOAT : INTEGER;
    }
}

void sample_write(struct text *text, const struct probe *probe, const struct input *inputs,
                  const struct output *outputs)
{
    const struct ir_opcode *opcode = probe->opcode;
    uint64_t digest = 0;
    for (unsigned i = 0; i < probe->cases; i++) {
        struct output output = without_payloads(opcode, outputs[i]);
        digest = XXH64(&output, sizeof output, digest);
        if (is_approximate(opcode)) {
            row_write(text, opcode, &inputs[i], outputs[i]);
            text_put(text, "\n");
        }
    }
    if (!is_approximate(opcode))
        text_format(text, "%s%s %08x\n", opcode->spelling, probe->shape == SHAPE_VIA_SHARED ? "@shared" : "",
                    (unsigned)digest);
    checked(text->failed ? NULL : text);
}
