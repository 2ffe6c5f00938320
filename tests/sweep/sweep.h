/* The instruction sweep. A probe is one variant from the op table, written in one shape and run on many operands, one
 * thread for each. Probes are batched into kernels, which go through the public API to each engine. */
#ifndef PTXLAB_TESTS_SWEEP_H
#define PTXLAB_TESTS_SWEEP_H

#include "base/array.h"
#include "base/text.h"
#include "ir/ops.h"

#include <stdio.h>

enum { EXIT_SKIPPED = 77 };

/* A test program has no use for half a result, so it stops. */
void *checked(void *allocation);

/* ---- probes.c ---- */

/* Engines have separate code for each of these. */
enum shape {
    SHAPE_PLAIN,
    SHAPE_IMMEDIATE,  /* One source is a literal. */
    SHAPE_FIELD,      /* So are both the position and the length of a bit field. */
    SHAPE_CHAINED,    /* One source comes from the instruction before, and the result feeds the one after. */
    SHAPE_IN_PLACE,   /* One source's register is the destination too. */
    SHAPE_GUARDED,    /* Only some threads run it, and predicate sources are negated. */
    SHAPE_WIDER,      /* A conversion between 64-bit registers. */
    SHAPE_VIA_SHARED, /* An atomic whose generic address points into shared memory. */
};

enum { ZERO_DRAW = 256, FIELD_DRAWS = 64, NEAR_FIELD_DRAWS = 48 };

struct probe {
    const struct ir_opcode *opcode;
    enum shape shape;
    unsigned column; /* The source that is immediate, chained or overwritten. */
    unsigned draw;   /* Probes that differ only here have different literals. ZERO_DRAW gives 0. */
    unsigned cases;
};

struct probes {
    ARRAY(struct ir_opcode) opcodes;
    ARRAY(struct probe) list; /* Those with the same number of cases stand together. */
};

/* Every value instruction and atomic that this SM has, in every shape. */
void probes_list(struct probes *probes, unsigned sm);
void probes_release(struct probes *probes);

bool is_atomic(const struct ir_opcode *opcode);
bool is_ordered(const struct ir_opcode *opcode);
bool is_approximate(const struct ir_opcode *opcode);
bool uses_carry(const struct ir_opcode *opcode);

enum { INPUT_WORDS = 5, OUTPUT_WORDS = 4 };

/* A value instruction reads its sources, then the carry flag, and writes its destinations, then the carry flag. An
 * atomic's words hold 16-byte vectors, at these places. */
enum { ATOMIC_MEMORY = 0, ATOMIC_B = 2, ATOMIC_C = 4, ATOMIC_RETURNED = 2 };

struct input {
    uint64_t words[INPUT_WORDS];
};

struct output {
    uint64_t words[OUTPUT_WORDS];
};

/* What each word holds; IR_NONE if nothing. */
enum ir_type input_type(const struct ir_opcode *opcode, unsigned column);
enum ir_type output_type(const struct ir_opcode *opcode, unsigned column);
/* Whether a constant position or length may reach the type's width. ptxas 13.0 folds some of those wrongly. */
bool is_far_field(const struct probe *probe);
/* Whether the instruction has this source as a literal, which is then the same in every case. */
bool is_literal(const struct probe *probe, unsigned column);

/* ---- operands.c ---- */

/* Edge values and seeded random ones. A case does not depend on how many follow it. The recorded digests depend on
 * every bit of these. */
void operands_generate(const struct probe *probe, struct input *inputs);

/* ---- kernel.c ---- */

enum { BLOCK_THREADS = 128 };

/* Probes with the same number of cases. Arrays hold all the cases of the first probe, then those of the next. */
struct batch {
    const struct probe *probes;
    unsigned count;
    unsigned cases; /* At most BLOCK_THREADS, or a multiple. */
    struct input *inputs;
    unsigned extra_copies;    /* The launch repeats its threads this many times more. Not for atomics. */
    const char *ptxas_option; /* For native, or NULL. */
};

/* The kernel takes the inputs' address, the outputs' address, and a zero that no compiler can see through. */
void kernel_write(const struct batch *batch, struct text *ptx);

/* ---- run.c ---- */

/* The caller frees the outputs. On failure it prints why and gives NULL. */
struct output *batch_run(const struct batch *batch, ptxl_context *context, ptxl_engine engine);

/* Runs the batch, and gives what batch_compare does. */
size_t compare_engine(const struct batch *batch, ptxl_context *context, ptxl_engine engine, const char *reference_name,
                      const struct output *reference);
/* interp picks its interpreter by the kernel's rarest instruction and the launch's size. So each variant also runs in a
 * kernel of its own, and again on `many_threads` unless that is 0. */
size_t compare_interp(const struct batch *batch, ptxl_context *gpu, unsigned many_threads, const char *reference_name,
                      const struct output *reference);

/* Batches the probes, generates their operands and calls `check` on every core. Gives the sum of its results. */
size_t batches_check(const struct probe *probes, size_t count, size_t (*check)(void *user, const struct batch *batch),
                     void *user);

/* Does that for the first cases of every probe that the SM has, and prints the sum. */
size_t first_cases_check(unsigned sm, size_t (*check)(void *user, const struct batch *batch), void *user);

/* NULL, with the reason printed, if there is no such device. */
ptxl_context *context_open(ptxl_device device);
/* Whether its GPU is one that quick compiles for. */
bool runs_quick(ptxl_context *gpu);

/* ---- judge.c ---- */

/* Makes every NaN whose payload the ISA leaves open the canonical one. */
struct output without_payloads(const struct ir_opcode *opcode, struct output output);

/* Whether two results can both be right: the same, or for an approximate variant within the ISA's bound. */
bool outputs_agree(const struct probe *probe, const struct input *input, struct output a, struct output b);

/* Prints the first few cases of each probe that do not agree, and counts those probes. */
size_t batch_compare(const struct batch *batch, const char *name, const struct output *outputs,
                     const char *reference_name, const struct output *reference);

/* Appends a row of a cases file, with no newline. */
void row_write(struct text *text, const struct ir_opcode *opcode, const struct input *input, struct output output);

/* ---- sample.c: the hardware's results, kept as data ---- */

/* The probes that the sample covers, each cut to its first cases. */
void sample_list(struct probes *probes);

/* Appends the probe's lines. Exact variants get a digest, and approximate ones get rows. */
void sample_write(struct text *text, const struct probe *probe, const struct input *inputs,
                  const struct output *outputs);

/* The entry of sample_files that holds the probe's lines. */
unsigned sample_file(const struct probe *probe);

enum { SAMPLE_SM = 90, SAMPLE_FILE_COUNT = 7 };
extern const char *const sample_files[SAMPLE_FILE_COUNT];

#define SAMPLE_FOLDER "tests/sweep/hardware"
#define SAMPLE_HEADER "# ptxlab hardware sample, format 1\n"

#endif
