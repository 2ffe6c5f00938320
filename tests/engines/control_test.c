/* Loops, tables of branches, calls and the stack. */
#include "base/numbers.h"
#include "base/text.h"
#include "support/snippet.h"

static uint32_t collatz_steps(uint32_t n)
{
    uint32_t steps = 0;
    for (; n != 1; steps++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    return steps;
}

static uint32_t tangled(uint32_t g)
{
    uint32_t value = g;
    bool first = g % 3 == 0;
    for (uint32_t left = g % 11 + 1; left; left--, first = !first)
        value = first ? value * 3 + 1 : value ^ value << 3;
    return value;
}

static uint32_t nested(uint32_t g)
{
    uint32_t total = 0;
    for (uint32_t i = 0; i < g % 7; i++) {
        for (uint32_t j = 0; j < 5; j++) {
            if ((i + j + g) % 4 == 0)
                continue;
            if (i * j == 6)
                return total;
            if (j > i)
                break;
            total = total * 5 + j + i;
        }
    }
    return total;
}

static uint32_t machine(uint32_t g)
{
    uint32_t value = g;
    for (uint32_t program = snippet_input(g); program; program >>= 2) {
        const uint32_t results[] = {value + 7, value * 5, value ^ 0x5a, value + 7};
        value = results[program & 3];
    }
    return value;
}

static uint32_t fibonacci(uint32_t n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static uint32_t gcd(uint32_t a, uint32_t b)
{
    return b ? gcd(b, a % b) : a;
}

static uint32_t ping_pong(uint32_t n, bool ping)
{
    if (n == 0)
        return ping ? 1 : 2;
    return ping ? ping_pong(n - 1, false) * 3 + n : ping_pong(n - 1, true) ^ n << 4;
}

/* clang-format off */

static void a_loop_diverges_inside(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.grid = {2}, .block = {70}, .code = PTX(
        add.u32 %r0, %g, 1;
    TEST:
        setp.eq.u32 %p0, %r0, 1;  @%p0 bra DONE;
        add.u32 %o0, %o0, 1;  and.b32 %r1, %r0, 1;  setp.eq.u32 %p0, %r1, 0;  @%p0 bra HALVE;
        mad.lo.u32 %r0, %r0, 3, 1;  bra TEST;
    HALVE:
        shr.u32 %r0, %r0, 1;  bra TEST;
    )});
    EXPECT(outcome, 0, collatz_steps(g + 1));
}

static void a_loop_has_two_entrances(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {64}, .code = PTX(
        mov.u32 %o0, %g;  rem.u32 %r0, %g, 11;  add.u32 %r0, %r0, 1;
        rem.u32 %r1, %g, 3;  setp.ne.u32 %p0, %r1, 0;  @%p0 bra SECOND;
    FIRST:
        mad.lo.u32 %o0, %o0, 3, 1;  sub.u32 %r0, %r0, 1;  setp.eq.u32 %p0, %r0, 0;  @%p0 bra DONE;
    SECOND:
        shl.b32 %r2, %o0, 3;  xor.b32 %o0, %o0, %r2;  sub.u32 %r0, %r0, 1;  setp.ne.u32 %p0, %r0, 0;  @%p0 bra FIRST;
    )});
    EXPECT(outcome, 0, tangled(g));
}

static void nested_loops_break_and_continue(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {64}, .code = PTX(
        rem.u32 %r2, %g, 7;  mov.u32 %r0, -1;
    OUTER:
        add.u32 %r0, %r0, 1;  setp.ge.u32 %p0, %r0, %r2;  @%p0 bra DONE;
        mov.u32 %r1, -1;
    INNER:
        add.u32 %r1, %r1, 1;  setp.ge.u32 %p0, %r1, 5;  @%p0 bra OUTER;
        add.u32 %r3, %r0, %r1;  add.u32 %r4, %r3, %g;  and.b32 %r4, %r4, 3;  setp.eq.u32 %p0, %r4, 0;  @%p0 bra INNER;
        mul.lo.u32 %r4, %r0, %r1;  setp.eq.u32 %p0, %r4, 6;  @%p0 bra DONE;
        setp.gt.u32 %p0, %r1, %r0;  @%p0 bra OUTER;
        mad.lo.u32 %o0, %o0, 5, %r3;  bra INNER;
    )});
    EXPECT(outcome, 0, nested(g));
}

/* An engine that regroups warps has some left over with no threads, and a loop must not keep those. */
static void loops_end_in_grids_that_divide_badly(void **state)
{
    static const uint32_t sizes[] = {59, 127, 2 * 59, 2 * 97, 2 * 127};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const struct outcome *outcome = snippet_run(state, (struct snippet){
            .grid = {sizes[i]}, .timeout_seconds = 20, .code = PTX(
            and.b32 %r0, %g, 3;
        TOP:
            add.u32 %o0, %o0, 1;  setp.eq.u32 %p0, %r0, 0;  @%p0 bra DONE;
            sub.u32 %r0, %r0, 1;  setp.eq.u32 %p0, %r0, 7;  @%p0 bra DONE;
            add.u32 %o0, %o0, 10;  bra TOP;
        )});
        EXPECT(outcome, 0, 1 + 11 * (g % 4));
    }
}

static void a_value_from_the_last_iteration_survives(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = PTX(
        mov.u32 %r0, 0;
    LOOP:
        setp.eq.u32 %p0, %r0, 0;
        @%p0 mul.lo.u32 %r1, %g, 3;
        add.u32 %r2, %r1, %r0;  xor.b32 %r3, %r2, 9;  add.u32 %o0, %o0, %r3;
        @!%p0 add.u32 %o1, %o1, %r4;
        add.u32 %r4, %r0, %g;  mul.lo.u32 %r5, %r0, %r0;  add.u32 %o2, %o2, %r5;
        add.u32 %r0, %r0, 1;  setp.lt.u32 %p1, %r0, 3;  @%p1 bra LOOP;
    )});
    EXPECT(outcome, 0, (3 * g ^ 9) + ((3 * g + 1) ^ 9) + ((3 * g + 2) ^ 9));
    EXPECT(outcome, 1, 2 * g + 1);
    EXPECT(outcome, 2, 5);
}

static void a_table_of_branches_drives_a_loop(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {64}, .code = PTX(
        mad.wide.u32 %d0, %g, 4, %in;  ld.global.u32 %r0, [%d0];  mov.u32 %o0, %g;
    NEXT:
        setp.eq.u32 %p0, %r0, 0;  @%p0 bra DONE;
        and.b32 %r1, %r0, 3;  shr.u32 %r0, %r0, 2;
    STEPS: .branchtargets ADD, MULTIPLY, FLIP, ADD;
        brx.idx %r1, STEPS;
    FLIP:  xor.b32 %o0, %o0, 0x5a;  bra NEXT;
    ADD:  add.u32 %o0, %o0, 7;  bra NEXT;
    MULTIPLY:  mul.lo.u32 %o0, %o0, 5;  bra NEXT;
    )});
    EXPECT(outcome, 0, machine(g));
}

static void cases_fall_through_and_a_guard_skips_the_table(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.grid = {2}, .code = PTX(
    CASES: .branchtargets ZERO, ONE, TWO;
    SIDES: .branchtargets LEFT, DONE;
        setp.lt.u32 %p0, %lane, 3;  @%p0 brx.idx %lane, CASES;
        add.u32 %o0, %o0, 1000;
    ZERO:  add.u32 %o0, %o0, 100;
    ONE:  add.u32 %o0, %o0, 10;
    TWO:  add.u32 %o0, %o0, 1;
        brx.idx.uni %b, SIDES;
    LEFT:  mov.u32 %o1, 5;
    )});
    static const uint32_t totals[] = {111, 11, 1, 1111};
    EXPECT(outcome, 0, totals[MIN(lane, 3)]);
    EXPECT(outcome, 1, g < 32 ? 5 : 0);
}

static void registers_of_every_size_cross_a_call(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.declarations = PTX(
        .func (.reg .b64 %wide) mix(.reg .b32 %a, .reg .b64 %b, .reg .f32 %c)
        {
            .reg .b32 %whole;
            cvt.rzi.u32.f32 %whole, %c;  mad.wide.u32 %wide, %a, %whole, %b;  mov.u32 %a, 0;
            ret;
        }
    ), .code = PTX(
        mov.u32 %o2, %g;  call (%d0), mix, (%o2, 0x500000001, 0f40400000);
        setp.lt.u32 %p0, %lane, 9;  @%p0 call (%d0), mix, (7, %d0, 0f40000000);
        mov.b64 {%o0, %o1}, %d0;
    )});
    EXPECT(outcome, 0, 3 * g + 1 + (lane < 9 ? 14 : 0));
    EXPECT(outcome, 1, 5);
    EXPECT(outcome, 2, g);
}

static void structures_cross_a_call_by_value(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.declarations = PTX(
        .func (.param .align 16 .b8 result[32]) rearrange(.param .align 8 .b8 given[24], .param .b32 index)
        {
            .reg .b32 %a<4>;  .reg .b64 %w<3>;  .reg .b16 %small;
            ld.param.v2.b32 {%a0, %a1}, [given];  ld.param.b64 %w0, [given+8];  ld.param.s8 %small, [given+17];
            ld.param.b32 %a2, [index];  mov.u64 %w1, given;  mad.wide.u32 %w2, %a2, 4, %w1;  ld.local.b32 %a3, [%w2];
            st.param.v4.b32 [result], {%a1, %a0, %a3, %a2};  st.param.b64 [result+16], %w0;
            st.param.b16 [result+26], %small;
            ret;
        }
    ), .code = PTX(
        {
            .param .align 8 .b8 first[24];  .param .b32 second;  .param .align 16 .b8 back[32];
            st.param.b32 [first], %g;  st.param.b32 [first+4], 11;  st.param.b64 [first+8], 0x2100000020;
            st.param.b8 [first+17], 0xfe;
            and.b32 %r0, %g, 3;  st.param.b32 [second], %r0;
            call.uni (back), rearrange, (first, second);
            ld.param.v4.b32 {%o0, %o1, %o2, %o3}, [back];  ld.param.v2.b32 {%o4, %o5}, [back+16];
            ld.param.u16 %o6, [back+26];
        }
    )});
    EXPECT(outcome, 0, 11);
    EXPECT(outcome, 1, g);
    EXPECT(outcome, 2, ((uint32_t[]){g, 11, 0x20, 0x21}[g % 4]));
    EXPECT(outcome, 3, g % 4);
    EXPECT(outcome, 4, 0x20);
    EXPECT(outcome, 5, 0x21);
    EXPECT(outcome, 6, 0xfffe);
}

static void recursion_branches(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {40}, .declarations = PTX(
        .func (.param .b32 result) fibonacci(.param .b32 given)
        {
            .reg .b32 %n, %m, %a, %b;  .reg .pred %small;
            ld.param.b32 %n, [given];  setp.lt.u32 %small, %n, 2;  @%small bra LEAVE;
            { .param .b32 in;  .param .b32 out;
              sub.u32 %m, %n, 1;  st.param.b32 [in], %m;  call (out), fibonacci, (in);  ld.param.b32 %a, [out]; }
            { .param .b32 in;  .param .b32 out;
              sub.u32 %m, %n, 2;  st.param.b32 [in], %m;  call (out), fibonacci, (in);  ld.param.b32 %b, [out]; }
            add.u32 %n, %a, %b;
        LEAVE:
            st.param.b32 [result], %n;  ret;
        }
    ), .code = PTX(
        { .param .b32 in;  .param .b32 out;
          rem.u32 %r0, %g, 11;  st.param.b32 [in], %r0;  call (out), fibonacci, (in);  ld.param.b32 %o0, [out]; }
    )});
    EXPECT(outcome, 0, fibonacci(g % 11));
}

static void recursion_swaps_its_own_parameters(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.declarations = PTX(
        .func (.reg .b32 %divisor) gcd(.reg .b32 %a, .reg .b32 %b)
        {
            .reg .pred %last;
            mov.u32 %divisor, %a;  setp.eq.u32 %last, %b, 0;  @%last ret;
            rem.u32 %a, %a, %b;  call (%divisor), gcd, (%b, %a);
            ret;
        }
    ), .code = PTX(
        mul.lo.u32 %r0, %g, 6;  call (%o0), gcd, (%r0, 360);
    )});
    EXPECT(outcome, 0, gcd(6 * g, 360));
}

static void functions_call_each_other(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.declarations = PTX(
        .func (.reg .b32 %value) pong(.reg .b32 %n);
        .func (.reg .b32 %value) ping(.reg .b32 %n)
        {
            .reg .b32 %less;  .reg .pred %last;
            mov.u32 %value, 1;  setp.eq.u32 %last, %n, 0;  @%last ret;
            sub.u32 %less, %n, 1;  call (%value), pong, (%less);  mad.lo.u32 %value, %value, 3, %n;  ret;
        }
        .func (.reg .b32 %value) pong(.reg .b32 %n)
        {
            .reg .b32 %less, %high;  .reg .pred %last;
            mov.u32 %value, 2;  setp.eq.u32 %last, %n, 0;  @%last ret;
            shl.b32 %high, %n, 4;  sub.u32 %less, %n, 1;  call (%value), ping, (%less);
            xor.b32 %value, %value, %high;  ret;
        }
    ), .code = PTX(
        call (%o0), ping, (%lane);
    )});
    EXPECT(outcome, 0, ping_pong(lane, true));
}

/* Each call hands its callee a pointer into its own frame. */
static void deep_calls_each_have_their_own_local_memory(void **state)
{
    harness_set_stack(*state, 32768);
    const struct outcome *outcome = snippet_run(state, (struct snippet){.declarations = PTX(
        .func descend(.reg .b32 %n, .reg .b64 %above)
        {
            .local .align 4 .b32 own;
            .reg .b32 %value;  .reg .b64 %here;  .reg .pred %last;
            st.local.u32 [own], 0;  cvta.local.u64 %here, own;  setp.eq.u32 %last, %n, 0;  @%last bra REPORT;
            sub.u32 %value, %n, 1;  call descend, (%value, %here);
        REPORT:
            ld.local.u32 %value, [own];  mad.lo.u32 %value, %n, %n, %value;  st.u32 [%above], %value;  ret;
        }
    ), .code = PTX(
        .local .align 4 .b32 total;
        cvta.local.u64 %d0, total;  mul.lo.u32 %r0, %lane, 13;  call descend, (%r0, %d0);  ld.local.u32 %o0, [total];
    )});
    harness_set_stack(*state, 1024);
    EXPECT(outcome, 0, 13 * lane * (13 * lane + 1) * (26 * lane + 1) / 6);
}

static void threads_call_different_functions_through_pointers(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {48}, .declarations = PTX(
        .func (.param .b32 y) twice(.param .b32 x)
        { .reg .b32 %v;  ld.param.b32 %v, [x];  add.u32 %v, %v, %v;  st.param.b32 [y], %v;  ret; }
        .func (.param .b32 y) square(.param .b32 x)
        { .reg .b32 %v;  ld.param.b32 %v, [x];  mul.lo.u32 %v, %v, %v;  st.param.b32 [y], %v;  ret; }
        .func (.param .b32 y) square_of_next(.param .b32 x)
        {
            .reg .b32 %v;  .param .b32 in;  .param .b32 out;
            ld.param.b32 %v, [x];  add.u32 %v, %v, 1;  st.param.b32 [in], %v;  call (out), square, (in);
            ld.param.b32 %v, [out];  st.param.b32 [y], %v;  ret;
        }
        .global .align 8 .u64 table[3] = {twice, square, square_of_next};
    ), .code = PTX(
        rem.u32 %r0, %g, 3;  mov.u64 %d0, table;  mad.wide.u32 %d0, %r0, 8, %d0;  ld.global.u64 %d1, [%d0];
        { .param .b32 in;  .param .b32 out;
          UNARY: .callprototype (.param .b32 _) _ (.param .b32 _);
          st.param.b32 [in], %g;  call (out), %d1, (in), UNARY;  ld.param.b32 %o0, [out]; }
        mov.u64 %d2, twice;  mov.u64 %d3, square;  set.eq.u32.u64 %o2, %d1, %d3;
        setp.lt.u32 %p0, %g, 5;  selp.b64 %d2, %d2, %d3, %p0;
        { .param .b32 in;  .param .b32 out;
          EITHER: .calltargets twice, square;
          st.param.b32 [in], %g;  call (out), %d2, (in), EITHER;  ld.param.b32 %o1, [out]; }
    )});
    EXPECT(outcome, 0, ((uint32_t[]){2 * g, g * g, (g + 1) * (g + 1)}[g % 3]));
    EXPECT(outcome, 1, g < 5 ? 2 * g : g * g);
    EXPECT(outcome, 2, g % 3 == 1 ? 0xffffffff : 0);
}

static void a_thread_may_exit_inside_a_call(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.block = {64}, .declarations = PTX(
        .func leave_if_odd(.reg .b32 %n)
        { .reg .pred %odd;  and.b32 %n, %n, 1;  setp.eq.u32 %odd, %n, 1;  @%odd exit;  ret; }
    ), .code = PTX(
        call leave_if_odd, (%g);  setp.eq.u32 %p0, %t, %t;  barrier.red.popc.u32 %o0, 0, %p0;
    )});
    EXPECT(outcome, 0, g % 2 ? 0 : 32);
}

/* The loop would need 6 KiB if stackrestore gave nothing back. */
static void alloca_lasts_until_the_stack_is_restored(void **state)
{
    const struct outcome *outcome = snippet_run(state, (struct snippet){.declarations = PTX(
        .func scribble()
        {
            .reg .b64 %room;
            alloca.u64 %room, 16, 16;  st.local.v4.u32 [%room], {9, 9, 9, 9};  ret;
        }
    ), .code = PTX(
        and.b32 %r0, %lane, 7;  mad.wide.u32 %d0, %r0, 4, 4;
        alloca.u64 %d1, %d0, 32;  add.u64 %d2, %d1, %d0;  st.local.u32 [%d2+-4], %g;
        cvt.u32.u64 %o2, %d1;  and.b32 %o2, %o2, 31;
        mov.u32 %r1, 0;
    LOOP:
        stacksave.u64 %d3;
        alloca.u64 %d4, 64;  st.local.u32 [%d4], %r1;  st.local.u32 [%d4+60], %r1;
        call scribble;
        ld.local.u32 %r2, [%d4];  ld.local.u32 %r3, [%d4+60];  add.u32 %r2, %r2, %r3;  add.u32 %o1, %o1, %r2;
        stackrestore.u64 %d3;
        add.u32 %r1, %r1, 1;  setp.lt.u32 %p0, %r1, 100;  @%p0 bra LOOP;
        ld.local.u32 %o0, [%d2+-4];
    )});
    EXPECT(outcome, 0, g);
    EXPECT(outcome, 1, 9900);
    EXPECT(outcome, 2, 0);
}

/* clang-format on */

enum { LIVE_VALUES = 400 };

static uint32_t churned(uint32_t g)
{
    uint32_t values[LIVE_VALUES], total = 0;
    for (uint32_t i = 0; i < LIVE_VALUES; i++)
        values[i] = g * i + 1;
    for (uint32_t round = 0; round <= g % 3; round++) {
        values[0] = ~values[0] * 3;
        for (uint32_t i = 0; i < LIVE_VALUES; i++)
            values[i] = values[i] * 5 + values[(i * 7 + 1) % LIVE_VALUES];
    }
    for (uint32_t i = 0; i < LIVE_VALUES; i++)
        total = total * 31 + values[i];
    return total;
}

static void a_special_register_outlasts_hundreds_of_literals(void **state)
{
    enum { TERMS = 600 };
    struct text code = {0};
    text_put(&code, "mov.u32 %r0, %tid.x;");
    for (int i = 1; i <= TERMS; i++)
        text_format(&code, "mad24.lo.u32 %%o0, %%r0, %d, %%o0;", i);
    const struct outcome *outcome = snippet_run(state, (struct snippet){.code = code.bytes});
    text_release(&code);
    EXPECT(outcome, 0, TERMS * (TERMS + 1) / 2 * g);
}

static void hundreds_of_values_live_across_a_loop_and_a_call(void **state)
{
    struct text code = {0};
    text_format(&code, ".reg .b32 %%v<%d>; rem.u32 %%r0, %%g, 3;", LIVE_VALUES);
    for (int i = 0; i < LIVE_VALUES; i++)
        text_format(&code, "mad.lo.u32 %%v%d, %%g, %d, 1;", i, i);
    text_put(&code, "ROUND: call (%v0), stir, (%v0);");
    for (int i = 0; i < LIVE_VALUES; i++)
        text_format(&code, "mad.lo.u32 %%v%d, %%v%d, 5, %%v%d;", i, i, (i * 7 + 1) % LIVE_VALUES);
    text_put(&code, "sub.s32 %r0, %r0, 1; setp.ge.s32 %p0, %r0, 0; @%p0 bra ROUND;");
    for (int i = 0; i < LIVE_VALUES; i++)
        text_format(&code, "mad.lo.u32 %%o0, %%o0, 31, %%v%d;", i);
    const char *stir = ".func (.reg .b32 %y) stir(.reg .b32 %x) { not.b32 %y, %x; mul.lo.u32 %y, %y, 3; ret; }";
    const struct outcome *outcome =
        snippet_run(state, (struct snippet){.grid = {2}, .block = {96}, .declarations = stir, .code = code.bytes});
    text_release(&code);
    EXPECT(outcome, 0, churned(g));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loop_diverges_inside),
        cmocka_unit_test(a_loop_has_two_entrances),
        cmocka_unit_test(nested_loops_break_and_continue),
        cmocka_unit_test(loops_end_in_grids_that_divide_badly),
        cmocka_unit_test(a_value_from_the_last_iteration_survives),
        cmocka_unit_test(a_table_of_branches_drives_a_loop),
        cmocka_unit_test(cases_fall_through_and_a_guard_skips_the_table),
        cmocka_unit_test(registers_of_every_size_cross_a_call),
        cmocka_unit_test(structures_cross_a_call_by_value),
        cmocka_unit_test(recursion_branches),
        cmocka_unit_test(recursion_swaps_its_own_parameters),
        cmocka_unit_test(functions_call_each_other),
        cmocka_unit_test(deep_calls_each_have_their_own_local_memory),
        cmocka_unit_test(threads_call_different_functions_through_pointers),
        cmocka_unit_test(a_thread_may_exit_inside_a_call),
        cmocka_unit_test(alloca_lasts_until_the_stack_is_restored),
        cmocka_unit_test(a_special_register_outlasts_hundreds_of_literals),
        cmocka_unit_test(hundreds_of_values_live_across_a_loop_and_a_call),
    };
    return harness_main(argc, argv, tests, COUNT_OF(tests));
}
