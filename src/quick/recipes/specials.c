/* Special registers. The driver puts the launch's figures in constant bank 0; the rest come from the hardware. */
#include "quick/recipes/recipes.h"

#define SYSTEM(name)              \
    {                             \
        "S2R %0, SR_" name ";", 0 \
    }
#define FIELD(name, bits)                                                                  \
    {                                                                                      \
        "S2R t0, SR_" name "; SHF.R.U32.HI t1, RZ, 0x8, t0; SGXT.U32 %0, t1, " bits ";", 0 \
    }
#define LAUNCH(offset)                   \
    {                                    \
        "MOV %0, c[0x0][" offset "];", 0 \
    }
#define TIME(instruction, name)                                        \
    {                                                                  \
        instruction " %0, SR_" name ";", RECIPE_ORDERED | RECIPE_POLLS \
    }

static const struct {
    const char *text;
    unsigned traits;
} specials[IR_SPECIAL_COUNT] = {
    [IR_SPECIAL_TID_X] = SYSTEM("TID.X"),
    [IR_SPECIAL_TID_Y] = SYSTEM("TID.Y"),
    [IR_SPECIAL_TID_Z] = SYSTEM("TID.Z"),
    [IR_SPECIAL_NTID_X] = LAUNCH("0x0"),
    [IR_SPECIAL_NTID_Y] = LAUNCH("0x4"),
    [IR_SPECIAL_NTID_Z] = LAUNCH("0x8"),
    [IR_SPECIAL_CTAID_X] = SYSTEM("CTAID.X"),
    [IR_SPECIAL_CTAID_Y] = SYSTEM("CTAID.Y"),
    [IR_SPECIAL_CTAID_Z] = SYSTEM("CTAID.Z"),
    [IR_SPECIAL_NCTAID_X] = LAUNCH("0xc"),
    [IR_SPECIAL_NCTAID_Y] = LAUNCH("0x10"),
    [IR_SPECIAL_NCTAID_Z] = LAUNCH("0x14"),
    [IR_SPECIAL_LANEID] = SYSTEM("LANEID"),
    [IR_SPECIAL_WARPID] = FIELD("VIRTID", "0x7"),
    [IR_SPECIAL_NWARPID] = FIELD("VIRTCFG", "0x8"),
    [IR_SPECIAL_SMID] = SYSTEM("VIRTUALSMID"),
    [IR_SPECIAL_NSMID] = LAUNCH("0x10c"),
    [IR_SPECIAL_GRIDID] = {"MOV %0.lo, c[0x0][0x30]; MOV %0.hi, c[0x0][0x34];", 0},
    [IR_SPECIAL_LANEMASK_EQ] = SYSTEM("EQMASK"),
    [IR_SPECIAL_LANEMASK_LE] = SYSTEM("LEMASK"),
    [IR_SPECIAL_LANEMASK_LT] = SYSTEM("LTMASK"),
    [IR_SPECIAL_LANEMASK_GE] = SYSTEM("GEMASK"),
    [IR_SPECIAL_LANEMASK_GT] = SYSTEM("GTMASK"),
    [IR_SPECIAL_CLOCK] = TIME("CS2R.32", "CLOCKLO"),
    [IR_SPECIAL_CLOCK_HI] = TIME("CS2R.32", "CLOCKHI"),
    [IR_SPECIAL_CLOCK64] = TIME("CS2R", "CLOCKLO"),
    [IR_SPECIAL_GLOBALTIMER] = TIME("CS2R", "GLOBALTIMERLO"),
    [IR_SPECIAL_GLOBALTIMER_LO] = TIME("CS2R.32", "GLOBALTIMERLO"),
    [IR_SPECIAL_GLOBALTIMER_HI] = TIME("CS2R.32", "GLOBALTIMERHI"),
    [IR_SPECIAL_DYNAMIC_SMEM_SIZE] = LAUNCH("0x2c"),
};

void recipe_for_special(struct recipe_text *recipe, enum ir_special special)
{
    text_put(&recipe->text, specials[special].text);
    recipe->traits |= specials[special].traits;
}
