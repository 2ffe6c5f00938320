#include "batch/direct/snippets.h"

#include "base/numbers.h"
#include "sass/syntax.h"

#include <string.h>

/* A role is written as a register from R100 on, four apart. OPEN, a constant in bank 3, the offset of a load and a
 * target are left open for the snippet's number. */
enum { FIRST_ROLE_REGISTER = 100, OPEN_NUMBER = 0x17 };
#define D "R100"
#define DH "R101"
#define A "R104"
#define AH "R105"
#define B "R108"
#define BH "R109"
#define T "R112"
#define TH "R113"
#define U "R116"
#define UH "R117"
#define V "R120"
#define VH "R121"
#define W "R124"
#define WH "R125"
#define K "c[0x3][0x0]"
#define OPEN "0x17"

/* The fields of direct_arguments. */
#define CHUNKS "c[0x0][0x210]"
#define RESULTS "c[0x0][0x218]"
#define MARKS "c[0x0][0x220]"
#define CHUNK_BYTES "c[0x0][0x228]"
#define ROWS "c[0x0][0x22c]"
#define RESULT_STRIDE "c[0x0][0x230]"
#define MARK_STRIDE "c[0x0][0x234]"
#define PROGRAMS "c[0x0][0x238]"

#define GIVE_UP_IF(condition) "@" condition " LOP3.LUT R3, R3, " OPEN ", RZ, 0xfc, !PT;"
#define KEEP_BITS(to, from, mask) "LOP3.LUT " to ", " from ", " mask ", RZ, 0xc0, !PT;"
#define MERGE_MARKS(distance) "SHFL.BFLY PT, " T ", R3, " distance ", 0x1f; LOP3.LUT R3, R3, " T ", RZ, 0xfc, !PT;"
/* Once the rows are done, R2 has moved on by one chunk. */
#define FINISHED_CHUNK(to) "SHF.R.U32.HI " to ", RZ, 0xa, R2; IADD3 " to ", " to ", -0x1, RZ;"

#define NEXT_ROW(last_of_run, size, to_next_run)                                                   \
    KEEP_BITS(T, "R2", last_of_run)                                                                \
    "ISETP.EQ.U32.AND P1, PT, " T ", " last_of_run ", PT; MOV " T ", " size ";"                    \
    "SEL " T ", " T ", " to_next_run ", !P1; IMAD.WIDE.U32 R0, " T                                 \
    ", 0x1, R0; IADD3 R2, R2, 0x20, RZ;" KEEP_BITS(T, "R2", "0x3e0") "ISETP.NE.U32.AND P1, PT, " T \
                                                                     ", RZ, PT; @P1 BRA 0x0;"

#define STORE_LOSS(store, size)                                                                                    \
    "S2R " T ", SR_CTAID.X;" KEEP_BITS(U, "R2", "0x1f") "IMAD " T ", " T ", 0x20, " U "; LDC " U ", " PROGRAMS ";" \
                                                        "ISETP.LT.U32.AND P1, PT, " T ", " U                       \
                                                        ", PT;" FINISHED_CHUNK(U) "LDC.64 R0, " RESULTS            \
                                                                                  "; LDC R4, " RESULT_STRIDE ";"   \
                                                                                  "IMAD.WIDE.U32 R0, " U           \
                                                                                  ", R4, R0; IMAD.WIDE.U32 R0, " T \
                                                                                  ", " size ", R0; @P1 " store     \
                                                                                  " desc[UR4][R0.64], " A ";"

#define BEGIN_VALUES(size)                                                            \
    "LDC.64 R4, " RESULTS "; LDC R6, " RESULT_STRIDE "; IMAD " T ", " A ", 0x20, RZ;" \
    "IMAD.WIDE.U32 R4, " T ", R6, R4; IMAD.WIDE.U32 R4, R2, " size ", R4;"

/* Of a lane and its partner, the one in P1 keeps the second loss and the other keeps the first. */
#define EXCHANGE_WORD(first, second, other)                                               \
    "SEL " other ", " first ", " second ", P1; SEL " first ", " second ", " first ", P1;" \
    "SHFL.BFLY PT, " other ", " other ", " OPEN ", 0x1f;"

#define STORE_VALUE(store) "IMAD.WIDE.U32 " D ", R6, " OPEN ", R4; @P0 " store " desc[UR4][" D ".64], " A ";"

/* The same steps as ptxas takes for div.rn and sqrt.rn, and the same tests of whether they were enough. */
#define DIVIDE_F32                                                                                                 \
    "MUFU.RCP " T ", " B "; FCHK P1, " A ", " B "; FFMA " D ", -" B ", " T ", 1; FFMA " T ", " T ", " D ", " T ";" \
    "FFMA " U ", " A ", " T ", RZ; FFMA " D ", -" B ", " U ", " A "; FFMA " D ", " T ", " D ", " U                 \
    ";" GIVE_UP_IF("P1")
#define ROOT_F32                                                                                                 \
    "MUFU.RSQ " T ", " A "; IADD3 " U ", " A ", -0xd000000, RZ; ISETP.GT.U32.AND P1, PT, " U ", 0x727fffff, PT;" \
    "FMUL.FTZ " U ", " A ", " T "; FMUL.FTZ " T ", " T ", 0.5; FFMA " D ", -" U ", " U ", " A ";"                \
    "FFMA " D ", " D ", " T ", " U ";" GIVE_UP_IF("P1")
#define DIVIDE_F64                                                                                               \
    "MUFU.RCP64H " TH ", " BH "; MOV " T ", 0x1; FSETP.GEU.AND P1, PT, |" AH "|, 6.5827683646048100446e-37, PT;" \
    "DFMA " U ", -" B ", " T ", 1; DFMA " U ", " U ", " U ", " U "; DFMA " U ", " T ", " U ", " T ";"            \
    "DFMA " T ", -" B ", " U ", 1; DFMA " T ", " U ", " T ", " U "; DMUL " U ", " A ", " T ";"                   \
    "DFMA " D ", -" B ", " U ", " A "; DFMA " D ", " T ", " D ", " U "; FFMA " T ", RZ, " BH ", " DH ";"         \
    "FSETP.GT.AND P1, PT, |" T "|, 1.469367938527859385e-39, P1;" GIVE_UP_IF("!P1")
#define ROOT_F64                                                                                                       \
    "MUFU.RSQ64H " TH ", " AH "; IADD3 " T ", " AH ", -0x3500000, RZ; ISETP.GE.U32.AND P1, PT, " T ", 0x7ca00000, PT;" \
    "MOV " V ", RZ; MOV " VH ", 0x3fd80000; DMUL " U ", " T ", " T "; DFMA " U ", " A ", -" U ", 1;"                   \
    "DFMA " V ", " U ", " V ", 0.5; DMUL " U ", " T ", " U "; DFMA " U ", " V ", " U ", " T ";"                        \
    "DMUL " V ", " A ", " U "; IADD3 " UH ", " UH ", -0x100000, RZ; DFMA " T ", " V ", -" V ", " A ";"                 \
    "DFMA " D ", " T ", " U ", " V ";" GIVE_UP_IF("P1")
#define EXTREME_F64(test)                                                                                              \
    "DSETP." test ".AND P1, PT, " A ", " B ", PT; DSETP.NE.AND P2, PT, " A ", " B ", PT; SEL " D ", " A ", " B ", P1;" \
    "SEL " DH ", " AH ", " BH ", P1; @!P2 ISETP.EQ.U32.AND P2, PT, " AH ", " BH ", PT;"                                \
    "DSETP.NUM.AND P2, PT, " A ", " B ", P2;" GIVE_UP_IF("!P2")

#define TURNS "FMUL.RZ " T ", " A ", 0.15915493667125701904;"
#define OP(op) SNIPPET_FOR(PTXL_OP_##op, FORM_REGISTERS)
#define CONSTANT_FIRST(op) SNIPPET_FOR(PTXL_OP_##op, FORM_CONSTANT_FIRST)
#define CONSTANT_SECOND(op) SNIPPET_FOR(PTXL_OP_##op, FORM_CONSTANT_SECOND)

/* What is written alike for both types, given the letter of their instructions. */
#define ARITHMETIC(F)                                                                                            \
    [OP(NEG)] = F "ADD " D ", -RZ, -" A ";", [OP(ABS)] = F "ADD " D ", -RZ, |" A "|;",                           \
    [OP(SQUARE)] = F "MUL " D ", " A ", " A ";", [OP(ADD)] = F "ADD " D ", " A ", " B ";",                       \
    [CONSTANT_FIRST(ADD)] = F "ADD " D ", " B ", " K ";", [CONSTANT_SECOND(ADD)] = F "ADD " D ", " A ", " K ";", \
    [OP(SUB)] = F "ADD " D ", " A ", -" B ";", [CONSTANT_FIRST(SUB)] = F "ADD " D ", -" B ", " K ";",            \
    [CONSTANT_SECOND(SUB)] = F "ADD " D ", " A ", -" K ";", [OP(MUL)] = F "MUL " D ", " A ", " B ";",            \
    [CONSTANT_FIRST(MUL)] = F "MUL " D ", " B ", " K ";", [CONSTANT_SECOND(MUL)] = F "MUL " D ", " A ", " K ";", \
    [SNIPPET_TEST_WEIGHT] = F "SETP.NEU.AND P0, PT, R6, RZ, PT;",                                                \
    [SNIPPET_ADD_SQUARE] = F "ADD " T ", " A ", -R4; @P0 " F "FMA " D ", " T ", " T ", " D ";",                  \
    [SNIPPET_ADD_WEIGHTED_SQUARE] =                                                                              \
        F "ADD " T ", " A ", -R4;" F "MUL " U ", R6, " T "; @P0 " F "FMA " D ", " U ", " T ", " D ";",           \
    [SNIPPET_ADD_SIZE] = F "ADD " T ", " A ", -R4; @P0 " F "ADD " D ", " D ", |" T "|;",                         \
    [SNIPPET_ADD_WEIGHTED_SIZE] = F "ADD " T ", " A ", -R4; @P0 " F "FMA " D ", R6, |" T "|, " D ";"

/* clang-format off */
static const char *const common_texts[SNIPPET_COUNT] = {
    /* Leaves the group in its result. */
    [SNIPPET_BEGIN] =
        "S2R R2, SR_TID.X; S2R R3, SR_CTAID.Y; S2R " D ", SR_CTAID.X; LDC " T ", c[0x0][0x0]; LDC " U ", " ROWS ";"
        "LDC.64 R0, " CHUNKS "; LDC R4, " CHUNK_BYTES "; ULDC.64 UR4, c[0x0][0x208];"
        "IMAD R2, R3, " T ", R2; SHF.R.U32.HI R3, RZ, 0x5, R2;" KEEP_BITS(T, "R2", "0x1f")
        "IMAD R2, R3, 0x400, RZ; ISETP.GE.U32.AND P1, PT, R2, " U ", PT; IADD3 R2, R2, " T ", RZ;"
        "IMAD.WIDE.U32 R0, R3, R4, R0; IMAD.WIDE.U32 R0, " T ", 0x10, R0; MOV R3, RZ; @P1 EXIT;",
    [SNIPPET_ZERO] = "MOV " D ", RZ;",
    [SNIPPET_COMPARE_GROUP] = "ISETP.GE.U32.AND P1, PT, " A ", " OPEN ", PT;",
    [SNIPPET_JUMP_IF] = "@P1 BRA 0x0;",
    [SNIPPET_JUMP] = "BRA 0x0;",
    [SNIPPET_MARK] = "LOP3.LUT R3, R3, " OPEN ", RZ, 0xfc, !PT;",
    [SNIPPET_TEST_ROW] = "LDC " T ", " ROWS "; ISETP.LT.U32.AND P0, PT, R2, " T ", PT;",
    [SNIPPET_NEXT_VALUES] = "MOV " T ", " OPEN "; IMAD.WIDE.U32 R4, " T ", 0x1, R4;",
    [SNIPPET_TEST_LANE] = KEEP_BITS(T, "R2", OPEN) "ISETP.NE.U32.AND P1, PT, " T ", RZ, PT;",
    [SNIPPET_END] =
        MERGE_MARKS("0x10") MERGE_MARKS("0x8") MERGE_MARKS("0x4") MERGE_MARKS("0x2") MERGE_MARKS("0x1")
        "S2R " T ", SR_CTAID.X;" FINISHED_CHUNK(U) "LDC.64 R0, " MARKS "; LDC R4, " MARK_STRIDE ";"
        "IMAD.WIDE.U32 R0, " U ", R4, R0; IMAD.WIDE.U32 R0, " T ", 0x4, R0;"
        KEEP_BITS(U, "R2", "0x1f") "ISETP.EQ.U32.AND P1, PT, " U ", RZ, PT; @P1 STG.E desc[UR4][R0.64], R3; EXIT;",
};

static const char *const f32_texts[SNIPPET_COUNT] = {
    ARITHMETIC("F"),
    [SNIPPET_BEGIN_VALUES] = BEGIN_VALUES("0x4"),
    [SNIPPET_LOAD] = "LDG.E " D ", desc[UR4][R0.64];",
    [SNIPPET_CONSTANT] = "MOV " D ", " K ";",
    [SNIPPET_STORE_VALUE] = STORE_VALUE("STG.E"),
    [SNIPPET_NEXT_ROW] = NEXT_ROW("0x60", "0x4", "0x1f4"),
    [SNIPPET_EXCHANGE] = EXCHANGE_WORD(A, B, D) "FADD " A ", " A ", " D ";",
    [SNIPPET_STORE_LOSS] = STORE_LOSS("STG.E", "0x4"),
    [OP(MIN)] = "FMNMX.NAN " D ", " A ", " B ", PT;",
    [OP(MAX)] = "FMNMX.NAN " D ", " A ", " B ", !PT;",
    [OP(FLOOR)] = "FRND.FLOOR " D ", " A ";",
    [OP(CEIL)] = "FRND.CEIL " D ", " A ";",
    [OP(DIV)] = DIVIDE_F32,
    [OP(SQRT)] = ROOT_F32,
};

/* These follow src/builder step by step. Division is a reciprocal and a product, which the lowerer puts together. */
static const char *const fast_texts[SNIPPET_COUNT] = {
    [OP(RECIPROCAL)] = "MUFU.RCP " D ", " A ";",
    [OP(SQRT)] = "MUFU.SQRT " D ", " A ";",
    [OP(EXP)] = "FMUL " T ", " A ", 1.4426950216293334961; MUFU.EX2 " D ", " T ";",
    [OP(EXP2)] = "MUFU.EX2 " D ", " A ";",
    [OP(LOG)] = "MUFU.LG2 " T ", " A "; FMUL " D ", " T ", 0.69314718246459960938;",
    [OP(LOG2)] = "MUFU.LG2 " D ", " A ";",
    [OP(SIN)] = TURNS "MUFU.SIN " D ", " T ";",
    [OP(COS)] = TURNS "MUFU.COS " D ", " T ";",
};

static const char *const f64_texts[SNIPPET_COUNT] = {
    ARITHMETIC("D"),
    [SNIPPET_BEGIN_VALUES] = BEGIN_VALUES("0x8"),
    [SNIPPET_LOAD] = "LDG.E.64 " D ", desc[UR4][R0.64];",
    [SNIPPET_CONSTANT] = "LDC.64 " D ", " K ";",
    [SNIPPET_STORE_VALUE] = STORE_VALUE("STG.E.64"),
    [SNIPPET_NEXT_ROW] = NEXT_ROW("0x20", "0x8", "0x1f8"),
    [SNIPPET_EXCHANGE] = EXCHANGE_WORD(A, B, D) EXCHANGE_WORD(AH, BH, DH) "DADD " A ", " A ", " D ";",
    [SNIPPET_STORE_LOSS] = STORE_LOSS("STG.E.64", "0x8"),
    [OP(MIN)] = EXTREME_F64("LT"),
    [OP(MAX)] = EXTREME_F64("GT"),
    [OP(DIV)] = DIVIDE_F64,
    [OP(SQRT)] = ROOT_F64,
};
/* clang-format on */

static const char *text_of(const struct variant *variant, unsigned id)
{
    if (variant->fast_math && fast_texts[id])
        return fast_texts[id];
    return common_texts[id] ? common_texts[id] : variant->type == PTXL_F32 ? f32_texts[id] : f64_texts[id];
}

static unsigned count_lines(const char *text)
{
    unsigned count = 0;
    for (; text && (text = strchr(text, ';')); text++)
        count++;
    return count;
}

unsigned snippets_length(const struct variant *variant, ptxl_op op)
{
    if (op == PTXL_OP_DIV && variant->fast_math)
        return 2;
    return operator_is_unary(op) || operator_is_binary(op)
               ? count_lines(text_of(variant, SNIPPET_FOR(op, FORM_REGISTERS)))
               : 0;
}

static unsigned find_open_operand(const struct sass_instruction *instruction)
{
    for (unsigned i = 0; i < instruction->operand_count; i++) {
        const struct sass_operand *operand = &instruction->operands[i];
        if (operand->kind == SASS_TARGET || (operand->kind == SASS_CONSTANT && operand->bank == 3) ||
            (operand->kind == SASS_INTEGER && operand->value == OPEN_NUMBER) ||
            (operand->kind == SASS_MEMORY && strcmp(sass_mnemonic(instruction), "LDG") == 0))
            return i;
    }
    return SASS_SHAPE_NO_VALUE;
}

static void assign_roles(const struct sass_instruction *instruction, struct line *line, struct snippet *snippet)
{
    for (unsigned hole = 0; hole < line->shape.hole_count; hole++) {
        unsigned index = line->shape.uses[hole].operand;
        struct sass_operand operand = {.number = instruction->guard,
                                       .flags = instruction->guard_negated ? SASS_NOT : 0};
        if (index != SASS_SHAPE_GUARD)
            operand = instruction->operands[index];
        bool has_role = operand.number >= FIRST_ROLE_REGISTER;
        line->roles[hole] = has_role ? (operand.number - FIRST_ROLE_REGISTER) / 4 : ROLE_COUNT;
        line->fills[hole] = (has_role ? operand.number % 4U : operand.number) |
                            (operand.flags & (SASS_NEGATE | SASS_NOT) ? SASS_FILL_NEGATED : 0) |
                            (operand.flags & SASS_ABSOLUTE ? SASS_FILL_ABSOLUTE : 0);
        if (has_role)
            snippet->temporaries = (uint8_t)MAX(snippet->temporaries, line->roles[hole] + 1 - ROLE_TEMPORARY);
    }
}

static ptxl_status parse_line(const char *start, size_t length, struct line *line, struct snippet *snippet,
                              struct diagnostic *diagnostic)
{
    enum { SM = 90 };
    char text[96] = {0};
    memcpy(text, start, MIN(length, sizeof text - 1));
    struct sass_instruction instruction;
    const struct sass_architecture *architecture = sass_architecture_find(SM, diagnostic);
    if (!architecture || sass_parse(architecture, text, strlen(text), NULL, &instruction, diagnostic))
        return diagnostic->status;
    unsigned open = find_open_operand(&instruction);
    line->jumps = open != SASS_SHAPE_NO_VALUE && instruction.operands[open].kind == SASS_TARGET;
    if (sass_shape_parse(SM, text, open, &line->shape, diagnostic))
        return diagnostic->status;
    assign_roles(&instruction, line, snippet);
    return PTXL_OK;
}

ptxl_status snippets_parse(const struct variant *variant, struct snippets *snippets, struct diagnostic *diagnostic)
{
    for (unsigned id = 0; id < SNIPPET_COUNT; id++) {
        const char *text = text_of(variant, id);
        struct snippet *snippet = &snippets->all[id];
        if (!text)
            continue;
        snippet->count = (uint8_t)count_lines(text);
        struct line *lines = ARENA_NEW(&snippets->arena, struct line, snippet->count);
        if (!lines)
            return fail_memory(diagnostic);
        snippet->lines = lines;
        snippet->marks = id >= SNIPPET_UNARY && strstr(text, OPEN);
        for (unsigned i = 0; i < snippet->count; i++, text = strchr(text, ';') + 1) {
            text += strspn(text, " ");
            if (parse_line(text, strcspn(text, ";"), &lines[i], snippet, diagnostic))
                return diagnostic->status;
        }
    }
    return PTXL_OK;
}

void snippet_put(struct sass_stream *stream, const struct snippet *snippet, const uint32_t registers[ROLE_COUNT + 1],
                 uint32_t number)
{
    for (const struct line *line = snippet->lines; line < snippet->lines + snippet->count; line++) {
        uint32_t fills[SASS_MAX_OPERANDS];
        for (unsigned hole = 0; hole < line->shape.hole_count; hole++)
            fills[hole] = line->fills[hole] + registers[line->roles[hole]];
        if (line->jumps)
            sass_stream_put_label(stream, &line->shape, fills, number);
        else
            sass_stream_put(stream, &line->shape, fills, number);
    }
}
