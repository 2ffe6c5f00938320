/* Macro-operations against the cpu engine. Straight-line code over a handful of registers makes neighbouring
 * instructions share, forward and overwrite each other's operands in every way that the encoder must tell apart. */
#include "base/numbers.h"
#include "base/random.h"
#include "base/text.h"
#include "support/harness.h"

#include <stdlib.h>
#include <string.h>

enum { REGISTERS = 5, RUNS = 400, LONGEST_RUN = 7, THREADS = 4096, PROGRAMS = 3 };

struct family {
    const char *type;
    const char *literals[3];
    const char *instructions[14]; /* Each begins with its number of sources. */
};

/* Each run of floats starts afresh from small numbers, so that none overflows into a NaN. */
static const struct family families[] = {
    {"f32",
     {"0.75", "-1.25", "0.0"},
     {"2add.rn.f32", "2sub.rn.f32", "2mul.rn.f32", "2min.f32", "2max.f32", "3fma.rn.f32", "3fma.rn.f32", "1neg.f32"}},
    {"f64", {"0.1", "-1.3", "0.5"}, {"2add.rn.f64", "2sub.rn.f64", "2mul.rn.f64", "3fma.rn.f64", "3fma.rn.f64"}},
    {"u32",
     {"7", "0x9e3779b9", "19"},
     {"2add.u32", "2sub.u32", "2and.b32", "2or.b32", "2xor.b32", "2mul.lo.u32", "2shl.b32", "2shr.u32", "2shr.s32",
      "3mad.lo.u32", "3shf.l.wrap.b32", "1mov.b32"}},
    {"u32",
     {"0", "0xffffffff", "0x85ebca6b"},
     {"2add.cc.u32", "2addc.cc.u32", "2addc.u32", "2sub.cc.u32", "2subc.cc.u32", "2subc.u32", "3mad.lo.cc.u32",
      "3mad.hi.cc.u32", "3madc.lo.cc.u32", "3madc.hi.cc.u32", "3madc.hi.u32"}},
};

static unsigned below(struct random *random, size_t limit)
{
    return (unsigned)(random_next(random) % limit);
}

/* Half the time an instruction is like the one before, as in a polynomial or a carry chain. */
static void write_run(struct text *text, const struct family *family, struct random *random)
{
    size_t choices = 1;
    while (family->instructions[choices])
        choices++;
    unsigned choice = 0, result = 0, sources[3] = {0};
    for (unsigned i = 0, length = 1 + below(random, LONGEST_RUN); i < length; i++) {
        bool is_alike = i && below(random, 2);
        choice = is_alike ? choice : below(random, choices);
        unsigned previous = result, count = (unsigned)(family->instructions[choice][0] - '0');
        result = below(random, REGISTERS);
        text_format(text, "%s x%u", family->instructions[choice] + 1, result);
        for (unsigned k = 0; k < count; k++) {
            if (!is_alike || below(random, 3) == 0)
                sources[k] = below(random, 3) ? below(random, REGISTERS + 2) : previous;
            if (sources[k] < REGISTERS || count == 1)
                text_format(text, ", x%u", sources[k] % REGISTERS);
            else
                text_format(text, ", %s", family->literals[below(random, COUNT_OF(family->literals))]);
        }
        text_put(text, ";\n");
    }
    /* The last result and one other register count, so the rest may die within a macro-operation. */
    for (unsigned i = 0; i < 2; i++, result = below(random, REGISTERS)) {
        bool is_wide = strcmp(family->type, "f64") == 0;
        text_format(text, is_wide ? "mov.b64 {low, high}, x%u; xor.b32 low, low, high;" : "mov.b32 low, x%u;", result);
        text_put(text, "shf.l.wrap.b32 sum, sum, sum, 5; add.u32 sum, sum, low;\n");
    }
}

/* A barrier keeps the kernel to one lane a thread. */
static char *write_program(const struct family *family, bool has_barrier, struct random *random)
{
    struct text text = {0};
    bool is_float = family->type[0] == 'f';
    text_format(&text,
                ".version 8.0\n.target sm_75\n.address_size 64\n.entry k(.param .u64 out) {\n"
                ".reg .b%s x<%d>, seed<%d>; .reg .b32 id, sum, low, high; .reg .b64 at;\n"
                "mov.u32 id, %%tid.x; mov.u32 low, %%ctaid.x; mad.lo.u32 id, low, 128, id; mov.u32 sum, id; %s\n",
                family->type + 1, REGISTERS, REGISTERS, has_barrier ? "bar.sync 0;" : "");
    for (unsigned i = 0; i < REGISTERS; i++) {
        text_put(&text, "mad.lo.u32 sum, sum, 0x2c1b3c6d, 0x297a2d39;");
        if (is_float)
            text_format(&text, "cvt.rn.%1$s.s32 seed%2$u, sum; mul.rn.%1$s seed%2$u, seed%2$u, 4e-10;\n", family->type,
                        i);
        else
            text_format(&text, "mov.b32 seed%u, sum;\n", i);
    }
    for (unsigned run = 0; run < RUNS; run++) {
        for (unsigned i = 0; i < REGISTERS; i++)
            text_format(&text, "mov.b%s x%u, seed%u;", family->type + 1, i, below(random, REGISTERS));
        text_put(&text, is_float ? "\n" : "add.cc.u32 sum, sum, id;\n");
        write_run(&text, family, random);
    }
    text_put(&text, "ld.param.u64 at, [out]; mad.wide.u32 at, id, 4, at; st.global.u32 [at], sum; }");
    return text.bytes;
}

static void run(const struct harness *harness, const char *program, uint32_t *sums)
{
    ptxl_module *module = harness_load(harness, program);
    uint64_t out = harness_upload(harness, NULL, THREADS * sizeof *sums);
    harness_run(harness, module, NULL, (ptxl_launch_options){.grid = {THREADS / 128}, .block = {128}},
                (void *[]){&out});
    harness_download(harness, sums, out, THREADS * sizeof *sums);
    ptxl_module_free(module);
}

static void fused_runs_agree_with_the_cpu_engine(void **state)
{
    static uint32_t expected[THREADS], actual[THREADS];
    struct harness cpu = harness_open(PTXL_ENGINE_CPU);
    struct random random = {1};
    for (unsigned i = 0; i < PROGRAMS * COUNT_OF(families); i++) {
        char *program = write_program(&families[i / PROGRAMS], i % PROGRAMS == 0, &random);
        run(&cpu, program, expected);
        run(*state, program, actual);
        assert_int_not_equal(expected[0], expected[1]);
        assert_memory_equal(actual, expected, sizeof expected);
        free(program);
    }
    harness_close(&cpu);
}

int main(int argc, char **argv)
{
    (void)argc;
    const struct CMUnitTest tests[] = {cmocka_unit_test(fused_runs_agree_with_the_cpu_engine)};
    return harness_main(2, (char *[]){argv[0], "interp", NULL}, tests, COUNT_OF(tests));
}
