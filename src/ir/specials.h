/* PTX's special registers. */
#ifndef PTXLAB_IR_SPECIALS_H
#define PTXLAB_IR_SPECIALS_H

#define IR_SPECIAL_VECTOR(X, id, name) X(id##_X, name ".x", U32) X(id##_Y, name ".y", U32) X(id##_Z, name ".z", U32)

/* Columns: id, spelling, type. */
#define IR_SPECIALS(X)                        \
    IR_SPECIAL_VECTOR(X, TID, "%tid")         \
    IR_SPECIAL_VECTOR(X, NTID, "%ntid")       \
    IR_SPECIAL_VECTOR(X, CTAID, "%ctaid")     \
    IR_SPECIAL_VECTOR(X, NCTAID, "%nctaid")   \
    X(LANEID, "%laneid", U32)                 \
    X(WARPID, "%warpid", U32)                 \
    X(NWARPID, "%nwarpid", U32)               \
    X(SMID, "%smid", U32)                     \
    X(NSMID, "%nsmid", U32)                   \
    X(GRIDID, "%gridid", U64)                 \
    X(LANEMASK_EQ, "%lanemask_eq", U32)       \
    X(LANEMASK_LE, "%lanemask_le", U32)       \
    X(LANEMASK_LT, "%lanemask_lt", U32)       \
    X(LANEMASK_GE, "%lanemask_ge", U32)       \
    X(LANEMASK_GT, "%lanemask_gt", U32)       \
    X(CLOCK, "%clock", U32)                   \
    X(CLOCK_HI, "%clock_hi", U32)             \
    X(CLOCK64, "%clock64", U64)               \
    X(GLOBALTIMER, "%globaltimer", U64)       \
    X(GLOBALTIMER_LO, "%globaltimer_lo", U32) \
    X(GLOBALTIMER_HI, "%globaltimer_hi", U32) \
    X(DYNAMIC_SMEM_SIZE, "%dynamic_smem_size", U32)

/* The parser knows more, such as the cluster's and %envreg: those are IR_OPERAND_NAME, which only native takes. */
#define AS_ENUM(id, ...) IR_SPECIAL_##id,
enum ir_special { IR_SPECIALS(AS_ENUM) IR_SPECIAL_COUNT };
#undef AS_ENUM

#endif
