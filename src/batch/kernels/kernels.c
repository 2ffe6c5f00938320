#include "batch/kernels/parts.h"

#include <stdio.h>

#define AS_ROW(id, type) {#id, PTXL_##type},
static const struct {
    const char *name;
    ptxl_type type;
} parameters[] = {BATCH_PARAMETERS(AS_ROW)};
#undef AS_ROW

struct variant variant_for(ptxl_type type, bool fast_math, uint32_t sm)
{
    return (struct variant){type, fast_math && type == PTXL_F32, sm >= 80 ? 80 : IR_BASELINE_SM};
}

ptxl_value kernel_parameter(ptxl_builder *b, enum parameter parameter)
{
    return builder_read_parameter(b, parameters[parameter].type, parameter);
}

ptxl_value kernel_chunk_count(ptxl_builder *b)
{
    return DIV(ADD(PARAMETER(ROWS), CHUNK_ROWS - 1), CHUNK_ROWS);
}

ptxl_value kernel_chunk(ptxl_builder *b, const struct variant *variant, ptxl_value chunk)
{
    return ELEMENT(PARAMETER(CHUNKS), MUL(chunk, ADD(PARAMETER(VARIABLES), EXTRA_COLUMNS)),
                   CHUNK_ROWS * type_bytes(variant->type));
}

ptxl_value kernel_partial(ptxl_builder *b, const struct variant *variant, ptxl_value chunk, ptxl_value program)
{
    return ELEMENT(PARAMETER(PARTIALS), FMA(chunk, ADD(PARAMETER(PROGRAMS), 1), program), type_bytes(variant->type));
}

ptxl_value kernel_program_start(ptxl_builder *b, ptxl_value program)
{
    ptxl_value start = VARIABLE(INSTRUCTION("mul.wide.u32", program, PARAMETER(LENGTH)));
    ptxl_build_if(b, NE(PARAMETER(STARTS), 0));
    ASSIGN(start, WIDE(LOAD(PTXL_U32, ELEMENT(PARAMETER(STARTS), program, sizeof(uint32_t)), 0)));
    ptxl_build_end(b);
    return start;
}

ptxl_value kernel_program_code(ptxl_builder *b, const struct variant *variant, ptxl_value program, ptxl_value start)
{
    return ELEMENT(PARAMETER(CODE), ELEMENT(start, program, 2), 4 * type_bytes(variant->type));
}

void kernel_move_vector(ptxl_builder *b, bool stores, enum space space, struct access access, const ptxl_value *rows)
{
    static const char *const stems[2][2][2] = {{{"ld.global.v4", "ld.shared.v4"}, {"ld.global.v2", "ld.shared.v2"}},
                                               {{"st.global.v4", "st.shared.v4"}, {"st.global.v2", "st.shared.v2"}}};
    access.stem = stems[stores][type_bytes(type_of(rows[0])) == 8][space];
    builder_access(b, access, rows);
}

void kernel_add_loss(ptxl_builder *b, ptxl_loss loss, ptxl_value sum, ptxl_value error, ptxl_value weight)
{
    ptxl_value added = loss == PTXL_LOSS_MSE ? FMA(MUL(weight, error), error, sum) : FMA(weight, ABS(error), sum);
    builder_assign_if(b, (struct guard){NE(weight, 0), false}, sum, added);
}

static ptxl_value exchange(ptxl_builder *b, ptxl_value word, unsigned distance)
{
    return INSTRUCTION("shfl.sync.bfly.b32", word, U32(distance), U32(WARP_LANES - 1), U32(UINT32_MAX));
}

ptxl_value kernel_warp_sum(ptxl_builder *b, ptxl_value x)
{
    for (unsigned distance = WARP_LANES / 2; distance; distance /= 2) {
        ptxl_value other;
        if (type_of(x) == PTXL_F32) {
            other = exchange(b, x, distance);
        } else {
            ptxl_value bits = BITS_AS(PTXL_U64, x), low = exchange(b, CONVERT(PTXL_U32, bits), distance);
            other = OR(SHL(WIDE(exchange(b, CONVERT(PTXL_U32, SHR(bits, 32)), distance)), 32), WIDE(low));
        }
        x = ADD(x, BITS_AS(type_of(x), other));
    }
    return x;
}

static void build_preparer(ptxl_builder *b, const struct variant *variant)
{
    ptxl_value thread = PLACE(GLOBAL_THREAD), translators = MUL(PARAMETER(TRANSLATORS), PREPARE_THREADS);
    ptxl_build_if(b, GE(thread, translators));
    build_packer(b, variant, DIV(SUB(thread, translators), WARP_LANES));
    ptxl_build_return(b);
    ptxl_build_end(b);
    ptxl_build_if(b, LT(thread, PARAMETER(PROGRAMS)));
    build_translator(b, variant, thread);
    ptxl_build_end(b);
}

static void declare_parameters(ptxl_builder *b)
{
    for (unsigned i = 0; i < PARAMETER_COUNT; i++) {
        char name[32];
        snprintf(name, sizeof name, "%s", parameters[i].name);
        for (char *letter = name; *letter; letter++)
            *letter = (char)(*letter == '_' ? '_' : *letter | 0x20);
        ptxl_build_parameter(b, parameters[i].type, name);
    }
}

static const struct {
    const char *name;
    void (*build)(ptxl_builder *b, const struct variant *variant);
} kinds[] = {{"prepare", build_preparer},
             {"gather", build_gatherer},
             {"interpret", build_interpreter},
             {"finish", build_finisher}};

const char *kernel_name(enum kernel_kind kind)
{
    return kinds[kind].name;
}

ptxl_builder *kernel_begin(const char *purpose, const struct variant *variant)
{
    char name[32];
    snprintf(name, sizeof name, "batch_%s", purpose);
    ptxl_builder *b;
    ptxl_builder_options options = {.size = sizeof options, .name = name, .fast_math = variant->fast_math};
    if (ptxl_builder_create(&options, &b, NULL))
        return NULL;
    b->sm = variant->sm;
    b->keeps_loops = true;
    declare_parameters(b);
    return b;
}

ptxl_builder *kernel_build(enum kernel_kind kind, const struct variant *variant)
{
    ptxl_builder *b = kernel_begin(kinds[kind].name, variant);
    if (b)
        kinds[kind].build(b, variant);
    return b;
}
