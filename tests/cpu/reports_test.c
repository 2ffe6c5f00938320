/* What the cpu engine says of a kernel that goes wrong: the cause, the line, the block and the thread. */
#include "base/numbers.h"
#include "engines/services.h"
#include "support/snippet.h"

#include <fnmatch.h>
#include <stdlib.h>

static uint32_t line_of(struct snippet snippet, const char *statement)
{
    char *text = snippet_text(snippet);
    const char *found = strstr(text, statement);
    assert_non_null(found);
    uint32_t line = 1;
    for (const char *next = text; next < found; next++)
        line += *next == '\n';
    free(text);
    return line;
}

/* Two blocks of 64 threads run the code, with %p0 true in the second block's thread 37 alone. The error must stand on
 * the first line that has `statement`, and match the shell pattern. */
static void expect_report(void **state, ptxl_status status, const char *code, const char *statement,
                          const char *pattern)
{
    struct text declarations = {0}, body = {0};
    declare_services(&declarations);
    text_put(&declarations, ".shared .align 16 .b8 tile[64]; .const .align 4 .b8 bank[16];"
                            ".func dive() { call.uni dive; ret; }");
    text_format(&body, ".local .align 8 .b8 own[24]; setp.eq.u32 %%p0, %%g, 101; %s", code);
    struct snippet snippet = {declarations.bytes, body.bytes, .grid = {2}, .block = {16, 2, 2},
                              .timeout_seconds = status == PTXL_ERROR_TIMEOUT ? 0.05 : 0};
    ptxl_error *error = snippet_fail(*state, snippet);
    assert_non_null(error);
    if (ptxl_error_status(error) != status || fnmatch(pattern, ptxl_error_message(error), 0) != 0 ||
        ptxl_error_line(error) != line_of(snippet, statement))
        fail_msg("expected \"%s\" at `%s`, but got:\n%s", pattern, statement, ptxl_error_text(error));
    ptxl_error_free(error);
    text_release(&declarations);
    text_release(&body);
}

#define CULPRIT ", in block (1,0,0), thread (5,0,1)"

/* The culprit alone runs the statement, after every thread has run the set-up. */
#define EXPECT_FAULT(set_up, statement, pattern) \
    expect_report(state, PTXL_ERROR_FAULT, set_up "@%p0 " statement, statement, pattern CULPRIT)

static void global_accesses_are_placed_against_the_nearest_buffer(void **state)
{
    EXPECT_FAULT(
        "", "ld.global.u32 %o0, [%in+32772];",
        "out-of-bounds read of 4 bytes at global address 0x*, 4 bytes past the end of the 32768-byte buffer at 0x*");
    EXPECT_FAULT("", "st.u8 [%data+-1], 0;",
                 "out-of-bounds write of 1 byte at global address 0x*, 1 byte before the 32768-byte buffer at 0x*");
    EXPECT_FAULT("mov.u64 %d0, 0;", "red.add.u64 [%d0], 1;",
                 "out-of-bounds atomic update of 8 bytes at global address 0x0, *null pointer");
    EXPECT_FAULT("mov.u64 %d0, -8;", "ld.global.u64 %d0, [%d0];",
                 "out-of-bounds read * 0xfffffffffffffff8, far from every buffer");
    EXPECT_FAULT("cvta.shared.u64 %d0, tile;", "ld.global.u32 %o0, [%d0];", "out-of-bounds read * global address *");
}

static void the_other_spaces_have_bounds_too(void **state)
{
    EXPECT_FAULT(
        "", "st.shared.u32 [tile+64], 0;",
        "out-of-bounds write * shared address 0x*, just past the end of the block's 64 bytes of shared memory");
    EXPECT_FAULT("cvta.shared.u64 %d0, tile;", "ld.u16 %o0, [%d0+-2];",
                 "out-of-bounds read * shared address 0x*, 2 bytes before *");
    EXPECT_FAULT("mov.u64 %d0, own;", "ld.local.u64 %d0, [%d0+32];",
                 "out-of-bounds read * local address 0x*, 8 bytes past the end of the thread's 24 bytes *");
    EXPECT_FAULT("mov.u64 %d0, bank;", "ld.const.u32 %o0, [%d0+16];", "out-of-bounds read * constant address 0x10, *");
    EXPECT_FAULT("mov.u64 %d0, data;", "ld.param.u32 %o0, [%d0+8];",
                 "out-of-bounds read * parameter address *the kernel's 24 bytes*");
    EXPECT_FAULT("", "cp.async.cg.shared.global [tile], [%in+32768], 16, 1;",
                 "out-of-bounds read of 1 byte at global *");
}

static void an_access_is_aligned_to_its_whole_size(void **state)
{
    EXPECT_FAULT("", "ld.global.v4.u32 {%o0, %o1, %o2, %o3}, [%in+8];",
                 "misaligned read of 16 bytes at global address 0x*08, 8 bytes into the *");
    EXPECT_FAULT("", "atom.shared.add.u32 %o0, [tile+2], 1;", "misaligned atomic update of 4 bytes at shared *");
    EXPECT_FAULT("", "st.local.u16 [own+1], 0;", "misaligned write of 2 bytes at local *");
}

static void some_memory_cannot_be_written(void **state)
{
    EXPECT_FAULT("cvta.const.u64 %d0, bank;", "st.u32 [%d0], 0;", "forbidden write of 4 bytes at constant *");
    EXPECT_FAULT("cvta.local.u64 %d0, own;", "red.add.u32 [%d0], 1;", "forbidden atomic update of 4 bytes at local *");
}

static void the_heap_is_checked(void **state)
{
#define ALLOCATE "@%p0 call (%d0), malloc, (10); @%p0 st.u64 [%d0], 0;"
    EXPECT_FAULT(ALLOCATE, "st.u32 [%d0+8], 0;", "out-of-bounds write * 8 bytes into the 10-byte buffer *");
    EXPECT_FAULT(ALLOCATE "@%p0 call free, (%d0);", "ld.u32 %o0, [%d0];", "out-of-bounds read *");
    EXPECT_FAULT("", "call free, (%data);", "free of 0x*, which malloc did not give *");
    EXPECT_FAULT("", "call (%r0), vprintf, (16, 0);", "out-of-bounds read of 1 byte at global address 0x10, *");
}

static void control_cannot_go_astray(void **state)
{
    EXPECT_FAULT("", "trap;", "the kernel executed trap");
    EXPECT_FAULT("TABLE: .branchtargets DONE, DONE;", "brx.idx %t, TABLE;",
                 "index 37 is past the branch table's 2 targets");
    EXPECT_FAULT("SHAPE: .callprototype _ ();", "call %data, SHAPE;", "call to 0x*, which is not a function");
    EXPECT_FAULT("", "alloca.u64 %d0, 0xffffffffffffff00;", "stack overflow: *");
    EXPECT_FAULT("mov.u64 %d0, 0;", "stackrestore.u64 %d0;", "0x0 did not come from a stacksave*");
    expect_report(state, PTXL_ERROR_FAULT, "@%p0 call dive;", "call.uni dive",
                  "stack overflow: more than 512 KiB of stack, * calls deep" CULPRIT);
}

static void barriers_and_masks_must_make_sense(void **state)
{
    EXPECT_FAULT("", "barrier.sync %t;", "there is no barrier 37; *");
    EXPECT_FAULT("", "bar.warp.sync 1;", "the member mask 0x00000001 of bar.warp.sync leaves out *");
    expect_report(state, PTXL_ERROR_FAULT, "mov.u32 %r0, 40; bar.sync 1, %r0;", "bar.sync",
                  "* multiple of 32, not 40, in block *");
}

static void a_deadlock_names_both_sides(void **state)
{
    expect_report(state, PTXL_ERROR_FAULT, "setp.lt.u32 %p1, %g, 96; @%p1 bar.sync 3; @!%p1 bar.sync 4;", "bar.sync 3",
                  "deadlock: barrier 3 can never complete, because 1 of its 2 warps have arrived and warp 1 waits at "
                  "barrier 4 on line *, in block (1,0,0), thread (0,0,0)");
    expect_report(state, PTXL_ERROR_FAULT, "bar.sync 0, 96;", "bar.sync",
                  "deadlock: barrier 0 * 2 of its 3 warps * has no more, in block *");
    expect_report(state, PTXL_ERROR_FAULT, "@%p0 bar.warp.sync -1; barrier.sync 0;", "barrier.sync",
                  "deadlock: barrier.sync can never complete, because lane 5 waits at the bar.warp.sync on line *, in "
                  "block (1,0,0), thread (0,0,1)");
    expect_report(state, PTXL_ERROR_FAULT, "selp.b32 %r0, 0x21, -1, %p0; vote.sync.any.pred %p1, %p0, %r0;",
                  "vote.sync",
                  "deadlock: vote.sync.any.pred * lane 5 waits at * with another member mask, in block (1,0,0), *");
}

static void a_timeout_says_where_the_kernel_was(void **state)
{
    expect_report(state, PTXL_ERROR_TIMEOUT, "SPIN: @%p0 bra SPIN;", "bra SPIN",
                  "timeout: * after 0.05 seconds" CULPRIT);
    expect_report(state, PTXL_ERROR_TIMEOUT, "@!%p0 bra DONE; SPIN: ld.volatile.global.u32 %r0, [%data]; bra SPIN;",
                  "ld.volatile", "timeout: *" CULPRIT);
}

/* The trap shows that nothing ran. */
static void what_only_native_takes_is_declined_first(void **state)
{
    expect_report(state, PTXL_ERROR_DECLINED, "@%p0 trap; barrier.cluster.arrive;", "barrier.cluster",
                  "* does not take barrier.cluster.arrive*");
    expect_report(state, PTXL_ERROR_DECLINED, "@%p0 trap; mov.u32 %r0, %clusterid.x;", "%clusterid",
                  "* does not take %clusterid*");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(global_accesses_are_placed_against_the_nearest_buffer),
        cmocka_unit_test(the_other_spaces_have_bounds_too),
        cmocka_unit_test(an_access_is_aligned_to_its_whole_size),
        cmocka_unit_test(some_memory_cannot_be_written),
        cmocka_unit_test(the_heap_is_checked),
        cmocka_unit_test(control_cannot_go_astray),
        cmocka_unit_test(barriers_and_masks_must_make_sense),
        cmocka_unit_test(a_deadlock_names_both_sides),
        cmocka_unit_test(a_timeout_says_where_the_kernel_was),
        cmocka_unit_test(what_only_native_takes_is_declined_first),
    };
    return harness_main(argc, argv, tests, COUNT_OF(tests));
}
