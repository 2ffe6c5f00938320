/* Holds quick's longer sequences to another engine's bits, on far more operands than the sweep has: quick-cpu to cpu,
 * or with `--gpu` quick to native, where one-operand f32 instructions get all 2^32 inputs. Each thread folds the
 * results of a series into a digest, and a series whose digests differ is run again one case at a time. */
#include "base/clock.h"
#include "base/numbers.h"
#include "machine/arithmetic_parts.h"
#include "series.h"
#include "sweep.h"

#include <inttypes.h>
#include <stdlib.h>

enum { KERNEL_SUBJECTS = 48 };

/* One instruction under test. */
struct subject {
    const struct ir_opcode *opcode;
    bool by_constant;
    uint64_t divisor;
};

struct size {
    unsigned series, steps;
};

struct bench {
    ptxl_context *context;
    ptxl_engine engine, reference;
    struct size words, pairs, constants;
    struct probes probes;
    uint64_t cases;
    unsigned subjects, wrong;
};

/* Subjects that share their operands, and so a kernel. */
struct trial {
    struct subject subjects[KERNEL_SUBJECTS];
    unsigned count;
    struct size size;
    struct series *series;
    ptxl_module *module;
};

/* ---- The kernel ---- */

static void write_source(struct text *ptx, char name, unsigned bits)
{
    text_format(ptx, "and.b64 %%long, %%%c_noise, %%%c_mask;\nxor.b64 %%long, %%long, %%%c_base;\n", name, name, name);
    text_format(ptx, "cvt.u%u.u64 %%%c, %%long;\nadd.u64 %%%c_noise, %%%c_noise, %%%c_step;\n", bits, name, name, name,
                name);
}

static void write_instruction(struct text *ptx, const struct subject *subject)
{
    enum ir_type type = subject->opcode->type;
    text_format(ptx, "%s %%d, %%a", subject->opcode->spelling);
    if (subject->by_constant)
        text_format(ptx, ", 0%c%0*" PRIx64,
                    !ir_is_float(type) ? 'x'
                    : type == IR_F32   ? 'f'
                                       : 'd',
                    ir_types[type].bits / 4, low_bits(subject->divisor, ir_types[type].bits));
    else if (subject->opcode->rule_count > 2)
        text_put(ptx, ", %b");
    text_put(ptx, ";\n");
}

static void write_subject(struct text *ptx, const struct subject *subject, unsigned index)
{
    enum ir_type result = subject->opcode->rules[0].type;
    unsigned bits = ir_types[subject->opcode->source_type].bits, result_bits = MAX(ir_types[result].bits, 16);
    text_format(ptx, "{\n.reg .b%u %%a, %%b;\n.reg .b%u %%d;\n", bits, result_bits);
    text_format(ptx,
                "mov.b64 %%a_noise, 0;\nmov.b64 %%b_noise, 0;\nmov.b64 %%digest, 0;\nmov.b32 %%left, %%steps;\n"
                "next%u:\n.pragma \"nounroll\";\n",
                index);
    write_source(ptx, 'a', bits);
    write_source(ptx, 'b', bits);
    write_instruction(ptx, subject);
    if (result == IR_F64) /* Its NaNs have payloads, which are left open. */
        text_put(ptx, "setp.nan.f64 %p, %d, %d;\nselp.b64 %d, -1, %d, %p;\n");
    text_format(ptx,
                "shr.u64 %%long, %%digest, 32;\nxor.b64 %%digest, %%digest, %%long;\ncvt.u64.u%u %%long, %%d;\n"
                "mad.lo.u64 %%digest, %%digest, 0x9e3779b9, %%long;\n"
                "sub.u32 %%left, %%left, 1;\nsetp.ne.u32 %%p, %%left, 0;\n@%%p bra next%u;\n"
                "st.global.b64 [%%out+%zu], %%digest;\n}\n",
                result_bits, index, index * sizeof(uint64_t));
}

static void write_kernel(struct text *ptx, const struct trial *trial)
{
    text_format(
        ptx,
        ".version 8.3\n.target sm_90\n.address_size 64\n"
        ".visible .entry sequences(.param .u64 series, .param .u64 digests, .param .u32 steps)\n{\n"
        ".reg .pred %%p;\n.reg .b32 %%thread, %%left, %%steps;\n.reg .b64 %%in, %%out, %%long, %%digest;\n"
        "mov.u32 %%thread, %%tid.x;\nmov.u32 %%left, %%ctaid.x;\nmad.lo.u32 %%thread, %%left, %d, %%thread;\n"
        "ld.param.u32 %%steps, [steps];\n"
        "ld.param.u64 %%in, [series];\ncvta.to.global.u64 %%in, %%in;\nmad.wide.u32 %%in, %%thread, %zu, %%in;\n"
        "ld.param.u64 %%out, [digests];\ncvta.to.global.u64 %%out, %%out;\n"
        "mad.wide.u32 %%out, %%thread, %zu, %%out;\n",
        BLOCK_THREADS, sizeof(struct series), trial->count * sizeof(uint64_t));
    static const char *const words[] = {"a_base", "a_mask", "a_step", "b_base", "b_mask", "b_step"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        text_format(ptx, ".reg .b64 %%%s;\nld.global.b64 %%%s, [%%in+%zu];\n", words[i], words[i],
                    i * sizeof(uint64_t));
    text_put(ptx, ".reg .b64 %a_noise, %b_noise;\n");
    for (unsigned i = 0; i < trial->count; i++)
        write_subject(ptx, &trial->subjects[i], i);
    text_put(ptx, "ret;\n}\n");
    checked(ptx->failed ? NULL : ptx);
}

/* ---- Running ---- */

static void require(ptxl_status status, ptxl_error *const *error)
{
    if (status != PTXL_OK) {
        puts(ptxl_error_text(*error));
        exit(EXIT_FAILURE);
    }
}

/* Gives each series' digests, one for each subject. */
static uint64_t *run(const struct bench *bench, const struct trial *trial, ptxl_engine engine)
{
    size_t series_bytes = trial->size.series * sizeof *trial->series;
    size_t digest_bytes = (size_t)trial->size.series * trial->count * sizeof(uint64_t);
    uint64_t *digests = checked(malloc(digest_bytes)), in;
    ptxl_error *error = NULL;
    require(ptxl_memory_allocate(bench->context, series_bytes + digest_bytes, &in, &error), &error);
    uint64_t out = in + series_bytes;
    uint32_t steps = trial->size.steps;
    ptxl_launch_options options = {.size = sizeof options,
                                   .grid = {(uint32_t)divide_up(trial->size.series, BLOCK_THREADS)},
                                   .block = {MIN(trial->size.series, BLOCK_THREADS)},
                                   .engine = engine};
    require(ptxl_memory_write(bench->context, in, trial->series, series_bytes, NULL, &error), &error);
    require(ptxl_launch(ptxl_module_kernel(trial->module, 0), &options, (void *[]){&in, &out, &steps}, NULL, &error),
            &error);
    require(ptxl_synchronize(bench->context, NULL, &error), &error);
    require(ptxl_memory_read(bench->context, digests, out, digest_bytes, NULL, &error), &error);
    ptxl_memory_free(bench->context, in);
    return digests;
}

/* The first series in which the subject's digests differ, or else the number of series. */
static size_t first_difference(const struct trial *trial, unsigned subject, const uint64_t *a, const uint64_t *b)
{
    size_t series = 0;
    while (series < trial->size.series && a[series * trial->count + subject] == b[series * trial->count + subject])
        series++;
    return series;
}

/* The digest of a single case is its result. */
static void show_case(const struct bench *bench, const struct trial *trial, unsigned index, struct series series)
{
    struct trial single = *trial;
    single.size = (struct size){trial->size.steps, 1};
    single.series = checked(calloc(single.size.series, sizeof *single.series));
    for (unsigned i = 0; i < single.size.series; i++)
        single.series[i] = (struct series){.a.base = stream_value(series.a, i), .b.base = stream_value(series.b, i)};
    uint64_t *got = run(bench, &single, bench->engine), *expected = run(bench, &single, bench->reference);
    size_t row = MIN(first_difference(&single, index, got, expected), single.size.series - 1);
    const struct subject *subject = &trial->subjects[index];
    printf("%s 0x%" PRIx64 " 0x%" PRIx64 "%s -> 0x%" PRIx64 "  # on %s, but %s gives 0x%" PRIx64 "\n",
           subject->opcode->spelling, single.series[row].a.base,
           subject->by_constant ? subject->divisor : single.series[row].b.base,
           subject->by_constant ? " (a literal)" : "", expected[row * trial->count + index],
           ptxl_engine_name(bench->reference), ptxl_engine_name(bench->engine), got[row * trial->count + index]);
    free(expected);
    free(got);
    free(single.series);
}

/* Compares the subjects gathered so far, and leaves none. */
static void judge(struct bench *bench, struct trial *trial)
{
    if (!trial->count)
        return;
    struct text ptx = {0};
    ptxl_error *error = NULL;
    write_kernel(&ptx, trial);
    require(ptxl_module_load(bench->context, ptx.bytes, ptx.size, NULL, &trial->module, &error), &error);
    uint64_t *got = run(bench, trial, bench->engine), *expected = run(bench, trial, bench->reference);
    bool same = memcmp(got, expected, (size_t)trial->size.series * trial->count * sizeof *got) == 0;
    for (unsigned i = 0; !same && i < trial->count; i++) {
        size_t series = first_difference(trial, i, got, expected);
        if (series < trial->size.series) {
            show_case(bench, trial, i, trial->series[series]);
            bench->wrong++;
        }
    }
    bench->subjects += trial->count;
    bench->cases += (uint64_t)trial->count * trial->size.series * trial->size.steps;
    trial->count = 0;
    free(expected);
    free(got);
    ptxl_module_free(trial->module);
    text_release(&ptx);
}

static void add_subject(struct bench *bench, struct trial *trial, struct subject subject)
{
    trial->subjects[trial->count++] = subject;
    if (trial->count == KERNEL_SUBJECTS)
        judge(bench, trial);
}

static struct trial trial_begin(struct size size)
{
    return (struct trial){.size = size, .series = checked(calloc(size.series, sizeof(struct series)))};
}

static void trial_end(struct bench *bench, struct trial *trial)
{
    judge(bench, trial);
    free(trial->series);
}

/* ---- The trials ---- */

/* The cpu engine's approximations are not a GPU's. */
static bool is_comparable(const struct bench *bench, const struct ir_opcode *opcode)
{
    return opcode->properties & IR_VALUE && (bench->reference != PTXL_ENGINE_CPU || !is_approximate(opcode));
}

static void try_every_word(struct bench *bench)
{
    struct trial trial = trial_begin(bench->words);
    for (unsigned i = 0; i < trial.size.series; i++)
        trial.series[i] = series_of_words(i, trial.size.series);
    for (uint32_t i = 0; i < bench->probes.opcodes.count; i++) {
        const struct ir_opcode *opcode = &bench->probes.opcodes.items[i];
        if (is_comparable(bench, opcode) && opcode->rule_count == 2 && opcode->source_type == IR_F32 &&
            opcode->op != IR_OP_TESTP)
            add_subject(bench, &trial, (struct subject){.opcode = opcode});
    }
    trial_end(bench, &trial);
}

/* Small ones, those beside powers of two, and random ones of every length, with both signs. */
static uint64_t integer_divisor(struct random *random, unsigned bits, unsigned index)
{
    static const uint64_t small[] = {1, 2, 3, 5, 6, 7, 10, 14, 641, 1000};
    uint64_t top = UINT64_C(1) << (bits - 1), power = top >> random_next(random) % (bits - 1);
    const uint64_t large[] = {top, top - 1, top + 1, power, power - 1, power + 1};
    unsigned place = index / 2;
    uint64_t magnitude = place < COUNT_OF(small)                     ? small[place]
                         : place < COUNT_OF(small) + COUNT_OF(large) ? large[place - COUNT_OF(small)]
                                                                     : power | random_next(random) % power;
    return index % 2 ? -magnitude : magnitude;
}

/* Powers of two, which become multiplications unless they lie at an end of the range, and their neighbours. */
static uint64_t float_divisor(struct float_format format, unsigned index)
{
    uint64_t binade = float_smallest_normal(format), one = float_one(format), infinity = float_infinity(format);
    const uint64_t divisors[] = {binade / 2,
                                 binade,
                                 one - binade,
                                 one + 1,
                                 infinity - 2 * binade,
                                 infinity - binade,
                                 infinity,
                                 one | float_sign(format)};
    return divisors[index];
}

static void add_constant_divisions(struct bench *bench, struct trial *trial, const struct ir_opcode *opcode)
{
    enum { FLOAT_DIVISORS = 8, INTEGER_DIVISORS = 48 };
    enum ir_type type = opcode->type;
    struct random random = {opcode->op};
    for (unsigned i = 0; i < (ir_is_float(type) ? FLOAT_DIVISORS : INTEGER_DIVISORS); i++) {
        uint64_t divisor =
            ir_is_float(type) ? float_divisor(format_of(type), i) : integer_divisor(&random, ir_types[type].bits, i);
        add_subject(bench, trial, (struct subject){opcode, true, divisor});
    }
}

struct family {
    enum ir_op ops[2];
    struct series (*generate)(struct random *random, enum ir_type type);
    bool by_constant;
};

static void try_family(struct bench *bench, const struct family *family, enum ir_type type)
{
    struct trial trial = trial_begin(family->by_constant ? bench->constants : bench->pairs);
    struct random random = {type};
    for (unsigned i = 0; i < trial.size.series; i++)
        trial.series[i] = family->generate(&random, type);
    for (uint32_t i = 0; i < bench->probes.opcodes.count; i++) {
        const struct ir_opcode *opcode = &bench->probes.opcodes.items[i];
        if (!is_comparable(bench, opcode) || opcode->type != type ||
            (opcode->op != family->ops[0] && opcode->op != family->ops[1]))
            continue;
        if (!family->by_constant)
            add_subject(bench, &trial, (struct subject){.opcode = opcode});
        else if (!is_approximate(opcode))
            add_constant_divisions(bench, &trial, opcode);
    }
    trial_end(bench, &trial);
}

static void try_all(struct bench *bench)
{
    static const enum ir_type types[] = {IR_U16, IR_S16, IR_U32, IR_S32, IR_U64, IR_S64, IR_F32, IR_F64};
    try_every_word(bench);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        try_family(bench, &(struct family){{IR_OP_DIV, IR_OP_REM}, series_for_division, false}, types[i]);
        try_family(bench, &(struct family){{IR_OP_DIV, IR_OP_REM}, series_for_division, true}, types[i]);
        if (ir_is_float(types[i])) {
            try_family(bench, &(struct family){{IR_OP_RCP, IR_OP_RCP}, series_for_reciprocal, false}, types[i]);
            try_family(bench, &(struct family){{IR_OP_SQRT, IR_OP_RSQRT}, series_for_root, false}, types[i]);
        }
    }
}

int main(int argc, char **argv)
{
    bool on_gpu = argc > 1 && !strcmp(argv[1], "--gpu");
    struct bench bench = {
        .engine = PTXL_ENGINE_QUICK_CPU, PTXL_ENGINE_CPU, .words = {256, 4}, .pairs = {512, 16}, .constants = {32, 8}};
    if (on_gpu)
        bench = (struct bench){.engine = PTXL_ENGINE_QUICK,
                               PTXL_ENGINE_NATIVE,
                               .words = {1 << 17, 1 << 15},
                               .pairs = {1 << 19, 1 << 12},
                               .constants = {1 << 15, 1 << 10}};
    bench.context = context_open(on_gpu ? PTXL_DEVICE_GPU : PTXL_DEVICE_CPU);
    if (!bench.context || (on_gpu && !runs_quick(bench.context))) {
        ptxl_context_free(bench.context);
        return on_gpu ? EXIT_SKIPPED : EXIT_FAILURE;
    }
    double start = clock_seconds();
    probes_list(&bench.probes, SAMPLE_SM);
    try_all(&bench);
    printf("%u instructions, %" PRIu64 " cases, %.1f s; %u differ from %s\n", bench.subjects, bench.cases,
           clock_seconds() - start, bench.wrong, ptxl_engine_name(bench.reference));
    probes_release(&bench.probes);
    ptxl_context_free(bench.context);
    return bench.wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
