/* tape: random f32 arithmetic on a pool of live values. Each result replaces one of its operands, so the pool keeps its
 * size and nothing is dead.
 *
 * Left alone, such a tape overflows and then checks nothing. So the generator bounds each value's magnitude, and clamps
 * a value before any thread could overflow. Clamps make up about 4% of the operations. */
#include "base/numbers.h"
#include "suite/random.h"
#include "suite/suite.h"
#include "suite/writer.h"

enum { LIVE_VALUES = 48 };
enum operation { ADD, SUB, MUL, FMA, MINIMUM, MAXIMUM, OPERATIONS };

static const char *const opcodes[OPERATIONS] = {"add.f32", "sub.f32", "mul.f32", "fma.rn.f32", "min.f32", "max.f32"};
/* The product of two such values is still finite. */
static const double bound_limit = 0x1p60;
/* Much lower, and products would drag the whole pool to zero. */
static const double clamp_limit = 2;

struct slot {
    struct value value;
    double bound;
};

static double result_bound(enum operation operation, double a, double b, double c)
{
    switch (operation) {
    case ADD:
    case SUB: return a + b;
    case MUL: return a * b;
    case FMA: return a * b + c;
    default: return MAX(a, b);
    }
}

/* The limits vary, so that threads which hit them do not fall into step. */
static struct slot clamp(struct writer *writer, struct random *random, struct value value)
{
    float high = (float)(clamp_limit * random_between(random, 0.8, 1));
    float low = (float)(-clamp_limit * random_between(random, 0.8, 1));
    value = WRITE_FLOAT(writer, "min.f32", value.text, float_constant(high).text);
    return (struct slot){WRITE_FLOAT(writer, "max.f32", value.text, float_constant(low).text), clamp_limit};
}

static void write_step(struct writer *writer, struct random *random, struct slot *pool)
{
    enum operation operation = random_below(random, OPERATIONS);
    uint32_t picks[3];
    random_distinct(random, LIVE_VALUES, picks, 3);
    struct slot *a = &pool[picks[0]], *b = &pool[picks[1]], *c = &pool[picks[2]];
    struct slot result = {
        WRITE_FLOAT(writer, opcodes[operation], a->value.text, b->value.text, operation == FMA ? c->value.text : NULL),
        result_bound(operation, a->bound, b->bound, c->bound)};

    /* Replacing the loosest operand keeps large bounds from spreading. */
    struct slot *replaced = b->bound > a->bound ? b : a;
    if (operation == FMA && c->bound > replaced->bound)
        replaced = c;
    *replaced = result.bound > bound_limit ? clamp(writer, random, result.value) : result;
}

void generate_tape(struct text *source, uint32_t size, uint64_t seed)
{
    struct random random = {seed};
    struct writer writer = {0};
    struct slot pool[LIVE_VALUES];
    for (unsigned i = 0; i < LIVE_VALUES; i++)
        pool[i] = (struct slot){write_random_float(&writer, i), 1};

    for (uint32_t end = writer.statements + size; writer.statements < end;)
        write_step(&writer, &random, pool);

    /* Clamped, so that no large value hides the others in the sum. */
    struct value sum = clamp(&writer, &random, pool[0].value).value;
    for (unsigned i = 1; i < LIVE_VALUES; i++)
        sum = WRITE_FLOAT(&writer, "add.f32", sum.text, clamp(&writer, &random, pool[i].value).value.text);
    writer_finish(&writer, &sum, 1, source);
}
