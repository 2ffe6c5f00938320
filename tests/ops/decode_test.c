/* Mnemonics to opcodes. */
#include "base/numbers.h"
#include "ir/ops.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#undef fail
#include <cmocka.h>

static struct ir_opcode decode(const char *mnemonic)
{
    struct ir_opcode opcode;
    struct diagnostic diagnostic;
    if (ir_opcode_decode(mnemonic, strlen(mnemonic), &opcode, &diagnostic) != PTXL_OK)
        fail_msg("%s: %s", mnemonic, diagnostic.message);
    return opcode;
}

struct spellings {
    char **items;
    size_t count;
};

static void check_variant(void *user, const struct ir_opcode *opcode)
{
    struct ir_opcode decoded = decode(opcode->spelling);
    assert_string_equal(decoded.spelling, opcode->spelling);
    assert_int_equal(decoded.op, opcode->op);
    assert_int_equal(decoded.properties, opcode->properties);
    assert_int_equal(decoded.minimum_sm, opcode->minimum_sm);
    assert_int_equal(decoded.rule_count, opcode->rule_count);
    assert_memory_equal(decoded.rules, opcode->rules, sizeof decoded.rules);
    assert_false(ir_has(opcode, IR_MOD_NONE)); /* Which a word missing from modifiers.h would set. */

    struct spellings *seen = user;
    seen->items = realloc(seen->items, (seen->count + 1) * sizeof *seen->items);
    assert_non_null(seen->items);
    seen->items[seen->count++] = strdup(opcode->spelling);
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void every_variant_is_listed_once_and_decodes_to_itself(void **state)
{
    (void)state;
    for (int op = 0; op < IR_OP_COUNT; op++) {
        struct spellings seen = {0};
        ir_opcode_enumerate((enum ir_op)op, check_variant, &seen);
        assert_int_equal(seen.count == 0, (ir_ops[op].properties & (IR_NATIVE_ONLY | IR_QUICK_ONLY)) != 0);
        assert_true(strlen(ir_ops[op].help) > 0);
        if (!seen.items)
            continue;
        qsort(seen.items, seen.count, sizeof *seen.items, compare_strings);
        for (size_t i = 1; i < seen.count; i++)
            assert_string_not_equal(seen.items[i - 1], seen.items[i]);
        for (size_t i = 0; i < seen.count; i++)
            free(seen.items[i]);
        free(seen.items);
    }
}

static void modifiers_come_in_any_order(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"add.f32.ftz.rn", "add.rn.ftz.f32"},
        {"cvt.f32.rn.s32", "cvt.rn.f32.s32"},
        {"fma.rz.sat.f32.sat", "fma.rz.sat.f32"},
        {"prmt.b32.f4e", "prmt.f4e.b32"},
        {"atom.global.add.acq_rel.gpu.u32", "atom.acq_rel.gpu.global.add.u32"},
        {"ld.shared::cta.volatile.v2.f32", "ld.volatile.shared.v2.f32"},
        {"ld.param::entry.u64", "ld.param.u64"},
        {"shfl.bfly.sync.b32", "shfl.sync.bfly.b32"},
        {"cvt.pack.u8.s32.b32.sat", "cvt.pack.sat.u8.s32.b32"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct ir_opcode opcode = decode(rows[i][0]);
        assert_string_equal(opcode.spelling, rows[i][1]);
    }
}

static void fields_follow_the_words(void **state)
{
    (void)state;
    struct ir_opcode load = decode("ld.acquire.sys.global.L2::cache_hint.v4.s16");
    assert_int_equal(load.space, IR_SPACE_GLOBAL);
    assert_int_equal(load.vector, 4);
    assert_int_equal(load.type, IR_S16);
    assert_int_equal(load.choice[IR_GROUP_ORDER], IR_MOD_ACQUIRE);
    assert_int_equal(load.choice[IR_GROUP_SCOPE], IR_MOD_SYS);
    assert_int_equal(load.minimum_sm, 80);
    assert_int_equal(load.rule_count, 3);

    struct ir_opcode wide = decode("mad.wide.s16");
    assert_int_equal(wide.rules[0].type, IR_S32);
    assert_int_equal(wide.rules[2].type, IR_S16);
    assert_int_equal(wide.rules[3].type, IR_S32);

    assert_int_equal(decode("madc.lo.cc.u32").properties, IR_VALUE | IR_READS_CARRY | IR_WRITES_CARRY);
    assert_int_equal(decode("mul.f16x2").properties, IR_VALUE | IR_CONTRACTIBLE);
    assert_int_equal(decode("mul.rn.f32").properties, IR_VALUE);
    assert_int_equal(decode("cp.async.cg.shared.global").space, IR_SPACE_SHARED);
}

static void unmodelled_variants_are_left_to_native(void **state)
{
    (void)state;
    static const char *const rows[] = {
        "ld.shared::cluster.u32",
        "ld.global.v4.f64",
        "st.global.v8.f32",
        "ld.v2.b128",
        "add.rn.f32x2",
        "fma.rn.f32.bf16",
        "fma.rn.oob.relu.f16",
        "max.abs.f32",
        "cvt.rn.satfinite.e2m1x2.f32",
        "cvt.rs.f16x2.f32",
        "cvt.rn.satfinite.tf32.f32",
        "fence.proxy.async.shared::cta",
        "fence.mbarrier_init.release.cluster",
        "redux.sync.min.NaN.f32",
        "prefetch.param.tensormap",
        "barrier.cluster.arrive.relaxed",
        "mbarrier.arrive.expect_tx.shared.b64",
        "mbarrier.complete_tx.relaxed.cta.shared.b64",
        "cp.async.bulk.wait_group.read",
        "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.u32",
        "mma.sync.aligned.m8n8k4.col.row.f32.f16.f16.f32",
        "mma.sp.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32",
        "tex.2d.v4.f32.f32",
        "vabsdiff4.u32.u32.u32.add",
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct ir_opcode opcode = decode(rows[i]);
        assert_int_equal(opcode.properties & (IR_NATIVE_ONLY | IR_VALUE), IR_NATIVE_ONLY);
        assert_string_equal(opcode.spelling, rows[i]);
        assert_int_equal(opcode.rule_count, 0);
    }
}

static void errors_give_cause_place_and_near_miss(void **state)
{
    (void)state;
    static const struct {
        const char *mnemonic;
        unsigned column;
        const char *message;
    } rows[] = {
        {"fam.rn.f32", 1, "unknown instruction fam; did you mean fma?"},
        {"ADD.s32", 1, "unknown instruction ADD; did you mean add?"},
        {"cp.asnyc.ca.shared.global", 1, "unknown instruction cp.asnyc; did you mean cp.async?"},
        {"printf", 1, "unknown instruction printf"},
        {"ld.gobal.f32", 3, "ld does not accept .gobal; did you mean .global?"},
        {"add.i32", 4, "add does not accept .i32; did you mean .s32?"},
        {"min.nan.f32", 4, "min does not accept .nan; did you mean .NaN?"},
        {"shl.f32", 4, "shl does not accept .f32; did you mean .b32?"},
        {"sin.approx.f64", 11, "sin does not accept .f64; it takes .f32"},
        {"bra.u32", 4, "bra does not accept .u32; it takes no type"},
        {"popc", 1, "popc needs a type: .b32 or .b64"},
        {"dp4a.u32", 1, "dp4a.u32 needs another type: .u32 or .s32"},
        {"mul.s64", 1, "mul.s64 needs .lo or .hi"},
        {"fma.f32", 1, "fma.f32 needs .rn, .rz, .rm or .rp"},
        {"cvt.rn.s32.f32", 4, "cvt.s32.f32 does not accept .rn; it needs .rni, .rzi, .rmi or .rpi"},
        {"add.rn.ftz.f64", 7, "add.f64 does not accept .ftz with .rn"},
        {"add.rn.rz.f32", 7, ".rz cannot be combined with .rn"},
        {"ld.cg.cg.f32", 6, ".cg is written twice"},
        {"cp.async.ca.global.shared", 12, ".global is out of order in this cp.async"},
        {"add..f32", 4, "expected a modifier or a type after the dot"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct ir_opcode opcode;
        struct diagnostic diagnostic;
        assert_int_equal(ir_opcode_decode(rows[i].mnemonic, strlen(rows[i].mnemonic), &opcode, &diagnostic),
                         PTXL_ERROR_INPUT);
        assert_string_equal(diagnostic.message, rows[i].message);
        assert_int_equal(diagnostic.column, rows[i].column);
    }
}

/* Each mnemonic sits in a block of its exact size, so that a sanitizer sees any read past it. */
static void word_salad_is_decoded_or_explained(void **state)
{
    (void)state;
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        char text[1024];
        char *end = stpcpy(text, ir_ops[rand_r(&seed) % IR_OP_COUNT].name);
        for (int words = rand_r(&seed) % (round % 50 ? 5 : 24); words > 0; words--)
            end = stpcpy(stpcpy(end, "."), rand_r(&seed) % 2 ? ir_types[rand_r(&seed) % IR_TYPE_COUNT].name
                                                             : ir_modifiers[rand_r(&seed) % IR_MODIFIER_COUNT].name);
        size_t length = (size_t)(end - text) - (round % 7 == 0);
        char *exact = malloc(length);
        assert_non_null(exact);
        memcpy(exact, text, length);
        struct ir_opcode opcode;
        struct diagnostic diagnostic = {0};
        if (ir_opcode_decode(exact, length, &opcode, &diagnostic) == PTXL_OK) {
            assert_in_range(strlen(opcode.spelling), strlen(ir_ops[opcode.op].name), length);
        } else {
            assert_in_range(diagnostic.column, 1, length);
            assert_true(strlen(diagnostic.message) > 10);
        }
        free(exact);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_variant_is_listed_once_and_decodes_to_itself),
        cmocka_unit_test(modifiers_come_in_any_order),
        cmocka_unit_test(fields_follow_the_words),
        cmocka_unit_test(unmodelled_variants_are_left_to_native),
        cmocka_unit_test(errors_give_cause_place_and_near_miss),
        cmocka_unit_test(word_salad_is_decoded_or_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
