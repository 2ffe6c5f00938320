/* A function as the scheduler and the hazard check see it: what each instruction touches, and what may precede it. */
#ifndef PTXLAB_SASS_FLOW_H
#define PTXLAB_SASS_FLOW_H

#include "sass/latency.h"
#include "sass/schedule.h"

/* Every register of every file has one number. */
enum {
    FIRST_UNIFORM = 256,
    FIRST_PREDICATE = 320,
    FIRST_UNIFORM_PREDICATE = 328,
    REGISTER_SLOTS = 336,
    SET_WORDS = 6,
    PREDICATE_WORD = FIRST_PREDICATE / 64,
    NO_REGISTER = -1,
};

struct register_set {
    uint64_t words[SET_WORDS];
};

static inline struct register_set set_common(const struct register_set *a, const struct register_set *b)
{
    struct register_set common;
    for (unsigned i = 0; i < SET_WORDS; i++)
        common.words[i] = a->words[i] & b->words[i];
    return common;
}

static inline void set_remove(struct register_set *set, const struct register_set *removed)
{
    for (unsigned i = 0; i < SET_WORDS; i++)
        set->words[i] &= ~removed->words[i];
}

/* Whether that added any. */
static inline bool set_add(struct register_set *set, const struct register_set *added)
{
    uint64_t news = 0;
    for (unsigned i = 0; i < SET_WORDS; i++) {
        news |= added->words[i] & ~set->words[i];
        set->words[i] |= added->words[i];
    }
    return news != 0;
}

static inline bool set_has(const struct register_set *set, int slot)
{
    return set->words[slot / 64] >> slot % 64 & 1;
}

/* Removes and returns the lowest register, or gives NO_REGISTER. */
static inline int set_take(struct register_set *set)
{
    for (int i = 0; i < SET_WORDS; i++)
        if (set->words[i]) {
            int slot = i * 64 + __builtin_ctzll(set->words[i]);
            set->words[i] &= set->words[i] - 1;
            return slot;
        }
    return NO_REGISTER;
}

/* One word, such that two sets with a register in common have a bit in common. It is 0 only for the empty set. */
static inline uint64_t set_summary(const struct register_set *set)
{
    const uint64_t *words = set->words;
    return words[0] | words[1] | words[2] | words[3] | words[4] << 32 | words[4] >> 32 | words[PREDICATE_WORD] << 48;
}

static inline enum sass_file file_of(int slot)
{
    return (slot >= FIRST_UNIFORM) + (slot >= FIRST_PREDICATE) + (slot >= FIRST_UNIFORM_PREDICATE);
}

enum { ALL_SCOREBOARDS = (1 << SASS_SCOREBOARDS) - 1, MAX_STALL = 15, MAX_STAYING_STALL = 11 };

static inline unsigned scoreboard_bit(unsigned scoreboard)
{
    return 1U << scoreboard & ALL_SCOREBOARDS;
}

/* One at a fixed offset that would not suit 64 bits. */
static inline bool is_odd_constant(const struct sass_operand *operand)
{
    return operand->kind == SASS_CONSTANT && operand->value % 8 && operand->number == SASS_RZ &&
           !(operand->flags & SASS_ADDS_UNIFORM);
}

struct step {
    uint64_t read_summary, write_summary;
    struct sass_control control;
    uint16_t traits;
    uint8_t unit;
    uint8_t counted; /* The bit of the scoreboard that a DEPBAR counts, */
    uint8_t count;   /* and how many of its operations may still be in flight. */
    bool scheduled;  /* Its control code is ours to choose. */
    bool continues;  /* The next instruction may follow it. */
    bool has_groups; /* An operand is a pair of registers, or more. */
    bool has_odd_constant;
    bool ends_batch;   /* Of warpgroup products. */
    bool awaits_batch; /* Then `count` of them may still be in flight. */
    /* 0 for none. Else one more than the predicate's bit in PREDICATE_WORD, and negative for @!. */
    int16_t guard;
};

struct accesses {
    struct register_set read, written;
};

/* The jumps that leave, or reach, step i are ends[starts[i]] up to ends[starts[i + 1]]. */
struct jumps {
    uint32_t *starts, *ends;
};

struct flow {
    const struct sass_code *code;
    const struct sass_latencies *table;
    struct sass_hazards *hazards;
    bool scheduling;
    uint32_t count;
    struct step *steps;
    struct accesses *accesses; /* Apart from the steps, whose summaries mostly spare a look at them. */
    struct jumps from, to;
    uint8_t counted; /* The scoreboards that DEPBAR counts anywhere. */
    /* A search has visited step i if marks[i] is its number. */
    uint32_t *marks;
    uint32_t search;
};

/* Empties *hazards. The caller closes the flow unless this fails. */
ptxl_status flow_open(struct flow *flow, const struct sass_code *code, bool scheduling, struct sass_hazards *hazards,
                      struct diagnostic *diagnostic);
void flow_close(struct flow *flow);

/* With the stall count 0 and a yield, such a product finishes before the next instruction, as ptxas relies on at -O0.
 */
static inline bool step_can_flush(const struct step *step)
{
    return step->unit >= UNIT_TINY_MMA && step->unit <= UNIT_MMA && !step->guard && step->write_summary;
}

static inline bool step_is_variable(const struct step *step)
{
    return step->unit >= UNIT_FIRST_VARIABLE;
}

static inline unsigned step_scoreboards(const struct step *step)
{
    return scoreboard_bit(step->control.write_scoreboard) | scoreboard_bit(step->control.read_scoreboard);
}

static inline uint64_t guard_bit(int guard)
{
    return guard ? 1ULL << ((guard < 0 ? -guard : guard) - 1) : 0;
}

/* What the later of two instructions counts as, for one register. */
static inline unsigned step_unit_for(const struct step *step, enum sass_dependence dependence, int slot)
{
    bool guards = slot >= FIRST_PREDICATE && guard_bit(step->guard) >> (slot - FIRST_PREDICATE) & 1;
    return dependence == READ_AFTER_WRITE && guards ? UNIT_GUARD : step->unit;
}

/* The steps that may run just before `index` are numbered from 0: jumps to it, then the one above it. */
static inline uint32_t flow_jumps_to(const struct flow *flow, uint32_t index)
{
    return flow->to.starts[index + 1] - flow->to.starts[index];
}

static inline uint32_t flow_predecessor_count(const struct flow *flow, uint32_t index)
{
    return flow_jumps_to(flow, index) + (index > 0 && flow->steps[index - 1].continues);
}

static inline uint32_t flow_predecessor(const struct flow *flow, uint32_t index, uint32_t which)
{
    return which < flow_jumps_to(flow, index) ? flow->to.ends[flow->to.starts[index] + which] : index - 1;
}

/* ---- Reports ---- */

struct register_name {
    char text[16];
};

struct register_name register_name(int slot);
const char *flow_mnemonic(const struct flow *flow, uint32_t index);
/* Keeps one hazard of a kind for an instruction. */
void flow_report(const struct flow *flow, enum sass_hazard_kind kind, uint32_t instruction, uint32_t producer,
                 const char *format, ...) __attribute__((format(printf, 5, 6), cold));

/* ---- Passes. Each mends what it finds when scheduling, and reports it otherwise. False if memory ran out. ---- */

bool flow_cover_scoreboards(struct flow *flow);
bool flow_cover_stalls(struct flow *flow);

/* For one instruction that has reuse flags. It only reports. */
void flow_check_reuse(const struct flow *flow, uint32_t index);

#endif
