/* The words that follow an instruction's name, other than types, state spaces and vector sizes. */
#ifndef PTXLAB_IR_MODIFIERS_H
#define PTXLAB_IR_MODIFIERS_H

/* An instruction has at most one modifier from each group but the last two. Hints never change a result.
 * `brx.idx.uni` alone has two modes, so ask ir_has about it. */
enum ir_group {
    IR_GROUP_ROUNDING,
    IR_GROUP_COMPARE,
    IR_GROUP_OPERATION,
    IR_GROUP_MODE,
    IR_GROUP_ORDER,
    IR_GROUP_SCOPE,
    IR_GROUP_FLAG,
    IR_GROUP_HINT,
    IR_GROUP_COUNT
};

/* Columns: id, spelling, group. `.lo` and `.hi` also pick the half of a product. */
#define IR_MODIFIERS(X)                                \
    X(RN, "rn", ROUNDING)                              \
    X(RZ, "rz", ROUNDING)                              \
    X(RM, "rm", ROUNDING)                              \
    X(RP, "rp", ROUNDING)                              \
    X(RNA, "rna", ROUNDING)                            \
    X(RNI, "rni", ROUNDING)                            \
    X(RZI, "rzi", ROUNDING)                            \
    X(RMI, "rmi", ROUNDING)                            \
    X(RPI, "rpi", ROUNDING)                            \
    X(APPROX, "approx", ROUNDING)                      \
    X(FULL, "full", ROUNDING)                          \
    X(EQ, "eq", COMPARE)                               \
    X(NE, "ne", COMPARE)                               \
    X(LT, "lt", COMPARE)                               \
    X(LE, "le", COMPARE)                               \
    X(GT, "gt", COMPARE)                               \
    X(GE, "ge", COMPARE)                               \
    X(LO, "lo", COMPARE)                               \
    X(LS, "ls", COMPARE)                               \
    X(HI, "hi", COMPARE)                               \
    X(HS, "hs", COMPARE)                               \
    X(EQU, "equ", COMPARE)                             \
    X(NEU, "neu", COMPARE)                             \
    X(LTU, "ltu", COMPARE)                             \
    X(LEU, "leu", COMPARE)                             \
    X(GTU, "gtu", COMPARE)                             \
    X(GEU, "geu", COMPARE)                             \
    X(NUM, "num", COMPARE)                             \
    X(NAN, "nan", COMPARE)                             \
    X(AND, "and", OPERATION)                           \
    X(OR, "or", OPERATION)                             \
    X(XOR, "xor", OPERATION)                           \
    X(ADD, "add", OPERATION)                           \
    X(INC, "inc", OPERATION)                           \
    X(DEC, "dec", OPERATION)                           \
    X(MIN, "min", OPERATION)                           \
    X(MAX, "max", OPERATION)                           \
    X(EXCH, "exch", OPERATION)                         \
    X(CAS, "cas", OPERATION)                           \
    X(POPC, "popc", OPERATION)                         \
    X(WIDE, "wide", MODE)                              \
    X(F4E, "f4e", MODE)                                \
    X(B4E, "b4e", MODE)                                \
    X(RC8, "rc8", MODE)                                \
    X(ECL, "ecl", MODE)                                \
    X(ECR, "ecr", MODE)                                \
    X(RC16, "rc16", MODE)                              \
    X(UP, "up", MODE)                                  \
    X(DOWN, "down", MODE)                              \
    X(BFLY, "bfly", MODE)                              \
    X(IDX, "idx", MODE)                                \
    X(ALL, "all", MODE)                                \
    X(ANY, "any", MODE)                                \
    X(UNI, "uni", MODE)                                \
    X(BALLOT, "ballot", MODE)                          \
    X(FINITE, "finite", MODE)                          \
    X(INFINITE, "infinite", MODE)                      \
    X(NUMBER, "number", MODE)                          \
    X(NOTANUMBER, "notanumber", MODE)                  \
    X(NORMAL, "normal", MODE)                          \
    X(SUBNORMAL, "subnormal", MODE)                    \
    X(L, "l", MODE)                                    \
    X(R, "r", MODE)                                    \
    X(M8N8, "m8n8", MODE)                              \
    X(M8N8K4, "m8n8k4", MODE)                          \
    X(M8N8K16, "m8n8k16", MODE)                        \
    X(M16N8K4, "m16n8k4", MODE)                        \
    X(M16N8K8, "m16n8k8", MODE)                        \
    X(M16N8K16, "m16n8k16", MODE)                      \
    X(M16N8K32, "m16n8k32", MODE)                      \
    X(WEAK, "weak", ORDER)                             \
    X(VOLATILE, "volatile", ORDER)                     \
    X(RELAXED, "relaxed", ORDER)                       \
    X(ACQUIRE, "acquire", ORDER)                       \
    X(RELEASE, "release", ORDER)                       \
    X(ACQ_REL, "acq_rel", ORDER)                       \
    X(SC, "sc", ORDER)                                 \
    X(CTA, "cta", SCOPE)                               \
    X(CLUSTER, "cluster", SCOPE)                       \
    X(GPU, "gpu", SCOPE)                               \
    X(GL, "gl", SCOPE)                                 \
    X(SYS, "sys", SCOPE)                               \
    X(FTZ, "ftz", FLAG)                                \
    X(SAT, "sat", FLAG)                                \
    X(SATFINITE, "satfinite", FLAG)                    \
    X(RELU, "relu", FLAG)                              \
    X(PROPAGATE_NAN, "NaN", FLAG)                      \
    X(XORSIGN, "xorsign", FLAG)                        \
    X(ABS, "abs", FLAG)                                \
    X(CC, "cc", FLAG)                                  \
    X(CLAMP, "clamp", FLAG)                            \
    X(WRAP, "wrap", FLAG)                              \
    X(SHIFTAMT, "shiftamt", FLAG)                      \
    X(SYNC, "sync", FLAG)                              \
    X(ARRIVE, "arrive", FLAG)                          \
    X(RED, "red", FLAG)                                \
    X(ALIGNED, "aligned", FLAG)                        \
    X(WARP, "warp", FLAG)                              \
    X(TO, "to", FLAG)                                  \
    X(NOFTZ, "noftz", FLAG)                            \
    X(NC, "nc", FLAG)                                  \
    X(MMIO, "mmio", FLAG)                              \
    X(MASK, "mask", FLAG)                              \
    X(FRACTIONAL, "fractional", FLAG)                  \
    X(RANGE, "range", FLAG)                            \
    X(CVT, "cvt", FLAG)                                \
    X(ROW, "row", FLAG)                                \
    X(COL, "col", FLAG)                                \
    X(TRANS, "trans", FLAG)                            \
    X(X1, "x1", FLAG)                                  \
    X(X2, "x2", FLAG)                                  \
    X(X4, "x4", FLAG)                                  \
    X(PARITY, "parity", FLAG)                          \
    X(NOINC, "noinc", FLAG)                            \
    X(WAIT, "wait", FLAG)                              \
    X(LAUNCH_DEPENDENTS, "launch_dependents", FLAG)    \
    X(NO_COMPLETE, "noComplete", FLAG)                 \
    X(CA, "ca", HINT)                                  \
    X(CG, "cg", HINT)                                  \
    X(CS, "cs", HINT)                                  \
    X(LU, "lu", HINT)                                  \
    X(CV, "cv", HINT)                                  \
    X(WB, "wb", HINT)                                  \
    X(WT, "wt", HINT)                                  \
    X(L1, "L1", HINT)                                  \
    X(L2, "L2", HINT)                                  \
    X(L1_EVICT_NORMAL, "L1::evict_normal", HINT)       \
    X(L1_EVICT_UNCHANGED, "L1::evict_unchanged", HINT) \
    X(L1_EVICT_FIRST, "L1::evict_first", HINT)         \
    X(L1_EVICT_LAST, "L1::evict_last", HINT)           \
    X(L1_NO_ALLOCATE, "L1::no_allocate", HINT)         \
    X(L2_EVICT_NORMAL, "L2::evict_normal", HINT)       \
    X(L2_EVICT_UNCHANGED, "L2::evict_unchanged", HINT) \
    X(L2_EVICT_FIRST, "L2::evict_first", HINT)         \
    X(L2_EVICT_LAST, "L2::evict_last", HINT)           \
    X(L2_64B, "L2::64B", HINT)                         \
    X(L2_128B, "L2::128B", HINT)                       \
    X(L2_256B, "L2::256B", HINT)                       \
    X(L2_CACHE_HINT, "L2::cache_hint", HINT)

#define AS_ENUM(id, ...) IR_MOD_##id,
enum ir_modifier { IR_MOD_NONE, IR_MODIFIERS(AS_ENUM) IR_MODIFIER_COUNT };
#undef AS_ENUM

struct ir_modifier_info {
    const char *name; /* With no leading dot. */
    unsigned char length;
    unsigned char group; /* enum ir_group */
};

extern const struct ir_modifier_info ir_modifiers[IR_MODIFIER_COUNT];

#endif
