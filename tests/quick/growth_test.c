/* Shapes of code that make careless passes quadratic. Each is large enough for that to take minutes, and the code must
 * stay in proportion too. `quick_growth_test N` makes them N times as large, and prints the times. */
#include "base/clock.h"
#include "quick/compiled.h"

#include <stdio.h>
#include <stdlib.h>

static unsigned scale;

/* A kernel's text is the parts in turn, each repeated with every '#' as its number, '+' one more and '-' counted down.
 */
struct pattern {
    const char *name;
    unsigned count;
    const char *parts[3];
};

static const struct pattern patterns[] = {
    {"exits to one label", 40000, {"setp.eq.u32 %p, %x, #; @%p bra END; mad.lo.u32 %x, %x, %x, #;"}},
    {"nested branches",
     30000,
     {"setp.eq.u32 %p, %x, #; @%p bra L#; mul.lo.u32 %x, %x, %x;", "L-: st.global.u32 [%d], %x;"}},
    {"nested loops",
     20000,
     {"L#: ld.global.u32 %r#, [%d];", "add.u32 %x, %x, %r-; setp.eq.u32 %p, %x, 7; @%p bra L-;"}},
    {"values used in the innermost loop",
     15000,
     {"ld.global.u32 %r#, [%d]; L#: add.u32 %x, %x, #;", "xor.b32 %x, %x, %r#; mad.lo.u32 %x, %x, %x, %r-;",
      "setp.eq.u32 %p, %x, 7; @%p bra L-;"}},
    {"overlapping loops", 20000, {"L+: add.u32 %x, %x, #; setp.eq.u32 %p, %x, 7; @%p bra L#;", "", ""}},
    {"loops entered in the middle",
     20000,
     {"setp.eq.u32 %p, %x, #; @%p bra L#;", "L#: mul.lo.u32 %x, %x, %x;", "setp.eq.u32 %p, %x, #; @%p bra L#;"}},
    {"values live across branches",
     20000,
     {"ld.global.u32 %r#, [%d];",
      "setp.eq.u32 %p, %x, %r#; @%p bra L#; atom.global.add.u32 %x, [%d], %x; bar.sync 0; L#:",
      "xor.b32 %x, %x, %r#;"}},
    {"variables carried round a loop",
     20000,
     {"setp.eq.u32 %p, %x, #; @%p bra L#; ld.global.u32 %r#, [%d]; bar.warp.sync -1; L#:", "add.u32 %x, %x, %r#;",
      "setp.eq.u32 %p, %x, #; @%p bra START;"}},
    {"short branches", 40000, {"setp.eq.u32 %p, %x, #; @%p bra L#; mul.lo.u32 %x, %x, %x; L#:"}},
    {"returns", 40000, {"setp.eq.u32 %p, %x, #; @%p ret; mul.lo.u32 %x, %x, %x;"}},
    {"calls", 20000, {"ld.global.u32 %r#, [%d];", "call (%x), twice, (%x);", "add.u32 %x, %x, %r#;"}},
    {"divisors", 4000, {"div.u32 %r#, %x, 10#1; add.u32 %x, %x, %r#;"}},
};

static void put_part(struct text *ptx, const char *part, unsigned number, unsigned count)
{
    for (; *part; part++) {
        if (*part == '#' || *part == '+' || (*part == '-' && part[1] != '1'))
            text_format(ptx, "%u", *part == '#' ? number : *part == '+' ? number + 1 : count - 1 - number);
        else
            text_append(ptx, part, 1);
    }
    text_put(ptx, "\n");
}

static void it_takes_linear_time_and_room(void **state)
{
    enum { MOST_FOR_EACH_STATEMENT = 16 };
    const struct pattern *pattern = *state;
    unsigned count = pattern->count * (scale ? scale : 1);
    struct text ptx = {0};
    text_format(&ptx,
                HEADER ".func (.reg .b32 y) twice(.reg .b32 x) { add.u32 y, x, x; ret; }\n"
                       ".entry k(.param .u64 in) { .reg .b32 %%x, %%r<%u>; .reg .b64 %%d; .reg .pred %%p;\n"
                       "ld.param.u64 %%d, [in]; ld.global.u32 %%x, [%%d]; START: %s\n",
                count, strstr(pattern->parts[0], "L+") ? "L0:" : "");
    for (unsigned part = 0; part < 3 && pattern->parts[part]; part++)
        for (unsigned i = 0; i < count; i++)
            put_part(&ptx, pattern->parts[part], i, count);
    text_put(&ptx, "END: st.global.u32 [%d], %x; ret; }");
    double start = clock_seconds();
    struct compiled compiled = compile_text(ptx.bytes, (struct quick_options){0}, false);
    uint64_t statements = compiled.module->pools.instructions.count,
             words = compiled.cubin.functions.items[0].code.size / SASS_WORD_SIZE;
    if (scale)
        printf("%.0f ns and %.1f instructions for each statement\n",
               (clock_seconds() - start) * 1e9 / (double)statements, (double)words / (double)statements);
    assert_in_range(words, count, statements * MOST_FOR_EACH_STATEMENT);
    release_compiled(&compiled);
    text_release(&ptx);
}

int main(int count, char **arguments)
{
    struct CMUnitTest tests[sizeof patterns / sizeof *patterns];
    scale = count > 1 ? (unsigned)strtoul(arguments[1], NULL, 10) : 0;
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++)
        tests[i] =
            (struct CMUnitTest){patterns[i].name, it_takes_linear_time_and_room, NULL, NULL, (void *)&patterns[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
