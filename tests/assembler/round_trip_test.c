/* ptxas's cubins through disasm and asm, untouched and with instructions inserted. Offsets are read from the words'
 * bits here, without the encoding table. With the argument "all", it takes every cubin of the libraries and not a
 * sample. */
#include "assembler/support.h"
#include "sass/instruction.h"
#include "support/libraries.h"

enum { PERIOD = 3, WORD = CUBIN_WORD_BYTES };
enum { MOV = 0x802, CALL_INDIRECT = 0x344, CALL = 0x944, BSSY = 0x945, BRA = 0x947, BRX = 0x949, RET = 0x950 };

static size_t budget = 1 << 20;
static size_t functions_seen, instructions_seen, functions_pinned;

/* Where the instruction at `offset` lies once NOPs are in; a period of 0 means none. */
static uint64_t moved(uint64_t offset, unsigned period)
{
    return offset + (period ? divide_up(offset / WORD, period) * WORD : 0);
}

static struct sass_word word_at(const struct cubin_function *function, uint64_t offset)
{
    struct sass_word word;
    assert_true(offset < function->code.size);
    memcpy(&word, function->code.bytes + offset, sizeof word);
    return word;
}

static uint64_t target_of(struct sass_word word, uint64_t offset)
{
    int64_t high = (int32_t)(word.low >> 32) >> 2;
    return offset + WORD +
           4 * (uint64_t)((word.low & 0xfff) == BSSY ? high : high * 256 + (int64_t)(word.low >> 16 & 0xff));
}

/* A return comes back to whatever follows its call. Its address is set above the call, or in the callee. */
static bool has_return_address(const struct cubin_function *function, uint64_t call)
{
    for (uint64_t back = WORD; back < function->code.size; back += WORD) {
        struct sass_word word = word_at(function, (call + function->code.size - back) % function->code.size);
        if ((word.low & 0xfff) == MOV && word.low >> 32 == call + WORD)
            return true;
    }
    return false;
}

static void compare_moved_code(const struct cubin_function *before, const struct cubin_function *after)
{
    for (uint64_t offset = 0; offset < before->code.size; offset += WORD) {
        uint64_t now = moved(offset, PERIOD);
        struct sass_word old = word_at(before, offset), new = word_at(after, now);
        unsigned opcode = old.low & 0xfff;
        assert_int_equal(new.low & 0xffff, old.low & 0xffff);
        if (opcode == BRA || opcode == BSSY || opcode == BRX || opcode == CALL || opcode == CALL_INDIRECT ||
            (opcode == RET && before->subroutines.count))
            assert_int_equal(target_of(new, now), moved(target_of(old, offset), PERIOD));
        if ((opcode == CALL || opcode == CALL_INDIRECT) && has_return_address(before, offset))
            assert_true(has_return_address(after, now));
    }
}

static void compare_relocations(const struct cubin_data *before, const struct cubin_data *after, unsigned period)
{
    assert_int_equal(after->relocations.count, before->relocations.count);
    for (uint32_t i = 0; i < before->relocations.count; i++) {
        const struct cubin_relocation *old = &before->relocations.items[i], *new = &after->relocations.items[i];
        assert_int_equal(new->offset, moved(old->offset, period));
        assert_int_equal(new->type, old->type);
        assert_string_equal(new->symbol, old->symbol);
        /* In code, the only addends are return addresses. */
        assert_int_equal(new->addend,
                         period && old->addend ? moved(old->addend - WORD, period) + WORD : (uint64_t)old->addend);
    }
}

static void compare_data(const struct cubin_data *before, const struct cubin_data *after)
{
    assert_int_equal(after->size, before->size);
    for (uint64_t i = 0; i < before->size && (before->bytes || after->bytes); i++)
        if ((after->bytes ? after->bytes[i] : 0) != (before->bytes ? before->bytes[i] : 0))
            fail_msg("byte %zu differs", (size_t)i);
    compare_relocations(before, after, 0);
}

static void compare_marks(const struct cubin_function *before, const struct cubin_function *after, unsigned period)
{
    assert_int_equal(after->marks.count, before->marks.count);
    for (uint32_t i = 0, first = 0; i < before->marks.count; i++) {
        const struct cubin_mark *old = &before->marks.items[i];
        while (after->marks.items[first].offset < moved(old->offset, period))
            assert_true(++first < after->marks.count);
        const struct cubin_mark *new = &after->marks.items[first];
        while (new->kind != old->kind)
            assert_true(++new < after->marks.items + after->marks.count);
        assert_int_equal(new->offset, moved(old->offset, period));
        assert_int_equal(new->count, old->count);
        for (uint32_t j = 0; j < old->count; j++)
            assert_int_equal(new->values[j], moved(old->values[j], old->kind->id == CUBIN_BRANCH_TARGETS ? period : 0));
    }
}

static void compare_places(const struct cubin_function *before, const struct cubin_function *after, unsigned period)
{
    compare_marks(before, after, period);
    compare_relocations(&before->code, &after->code, period);
    assert_int_equal(after->subroutines.count, before->subroutines.count);
    for (uint32_t i = 0; i < before->subroutines.count; i++) {
        assert_string_equal(after->subroutines.items[i].name, before->subroutines.items[i].name);
        assert_int_equal(after->subroutines.items[i].offset, moved(before->subroutines.items[i].offset, period));
        assert_int_equal(after->subroutines.items[i].frame_bytes, before->subroutines.items[i].frame_bytes);
    }
    assert_int_equal(after->lines.count, before->lines.count);
    for (uint32_t i = 0; i < before->lines.count; i++) {
        struct cubin_line expected = before->lines.items[i];
        expected.offset = (uint32_t)moved(expected.offset, period);
        assert_memory_equal(&after->lines.items[i], &expected, sizeof expected);
    }
    assert_int_equal(after->table.size, before->table.size);
    for (uint64_t at = 0; at < before->table.size; at += sizeof(uint32_t)) {
        uint32_t old, new;
        memcpy(&old, before->table.bytes + at, sizeof old);
        memcpy(&new, after->table.bytes + at, sizeof new);
        assert_int_equal(new, old % WORD ? old : moved(old, period));
    }
}

static void compare_function(const struct cubin_function *before, const struct cubin_function *after, unsigned period)
{
    assert_string_equal(after->name, before->name);
    if (period)
        compare_moved_code(before, after);
    else
        compare_data(&before->code, &after->code);
    compare_places(before, after, period);
    assert_true(after->is_kernel == before->is_kernel && after->binding == before->binding);
    assert_int_equal(after->registers, before->registers);
    assert_int_equal(after->barriers, before->barriers);
    assert_int_equal(after->frame_bytes, before->frame_bytes);
    assert_int_equal(after->stack_bytes, before->stack_bytes);
    assert_int_equal(after->shared_bytes, before->shared_bytes);
    assert_int_equal(after->links.count, before->links.count);
    assert_int_equal(after->attributes.count, before->attributes.count);
    assert_int_equal(after->parameters.count, before->parameters.count);
    for (uint32_t i = 0; i < before->parameters.count; i++)
        assert_memory_equal(&after->parameters.items[i], &before->parameters.items[i], sizeof *after->parameters.items);
}

static void compare(const struct cubin *before, const char *text, unsigned period)
{
    ptxl_cubin *rebuilt = must_assemble(text);
    const struct cubin *after = &rebuilt->contents;
    assert_int_equal(after->accelerated, before->accelerated);
    assert_int_equal(after->functions.count, before->functions.count);
    for (uint32_t i = 0; i < before->functions.count; i++)
        compare_function(&before->functions.items[i], &after->functions.items[i], period);
    compare_data(&before->addresses, &after->addresses);
    assert_int_equal(after->variables.count, before->variables.count);
    for (uint32_t i = 0; i < before->variables.count; i++) {
        const struct cubin_variable *old = &before->variables.items[i], *new = after->variables.items;
        while (strcmp(new->name, old->name) != 0)
            assert_true(++new < after->variables.items + after->variables.count);
        assert_true(new->space == old->space &&new->managed == old->managed &&new->alignment >= old->alignment);
        assert_true(old->space != CUBIN_SPACE_CONST || new->offset == old->offset);
        compare_data(&old->data, &new->data);
    }
    ptxl_cubin_free(rebuilt);
}

static void survive(ptxl_cubin *cubin)
{
    char *text = must_disassemble(cubin, false), *edited = insert_nops(text, PERIOD);
    assert_int_equal(ptxl_cubin_check(cubin, NULL, NULL), PTXL_OK);
    compare(&cubin->contents, text, 0);
    size_t pinned = 0;
    for (const char *at = text; (at = strstr(at + 1, "must keep their offsets"));)
        pinned++;
    if (!pinned)
        compare(&cubin->contents, edited, PERIOD);
    functions_pinned += pinned;
    for (uint32_t i = 0; i < cubin->contents.functions.count; i++, functions_seen++)
        instructions_seen += cubin->contents.functions.items[i].code.size / WORD;
    free(edited);
    ptxl_free(text);
    ptxl_cubin_free(cubin);
}

static void features_survive(void **state)
{
    functions_pinned = 0;
    survive(must_read_file(*state));
    assert_int_equal(functions_pinned, 0);
}

static void features_take_new_instructions(void **state)
{
    ptxl_cubin *cubin = must_read_file(*state);
    char *text = must_disassemble(cubin, false), *edited = insert_work(text, PERIOD);
    assert_non_null(strstr(edited, "BREV word"));
    ptxl_cubin_free(must_assemble(edited));
    free(edited);
    ptxl_free(text);
    ptxl_cubin_free(cubin);
}

static void visit(void *user, char *bytes, size_t size)
{
    (void)user;
    survive(must_read(bytes, size));
}

static void library_survives(void **state)
{
    char path[PATH_MAX];
    if (!library_find(*state, path))
        skip();
    functions_seen = instructions_seen = functions_pinned = 0;
    library_sample(*state, FATBIN_CUBIN, budget, visit, NULL);
    assert_true(functions_seen > 0 && functions_pinned == 0);
    print_message("%s: %zu functions, %zu instructions, %zu functions pinned\n", (const char *)*state, functions_seen,
                  instructions_seen, functions_pinned);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "all") == 0)
        budget = SIZE_MAX;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(features_survive, FEATURES ".optimized.cubin"),
        cmocka_unit_test_prestate(features_survive, FEATURES ".debug.cubin"),
        cmocka_unit_test_prestate(features_survive, FEATURES ".linked.cubin"),
        cmocka_unit_test_prestate(features_take_new_instructions, FEATURES ".optimized.cubin"),
        cmocka_unit_test_prestate(library_survives, "curand"),
        cmocka_unit_test_prestate(library_survives, "cusparse"),
        cmocka_unit_test_prestate(library_survives, "cublas"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
