/* The same bytes as formulas, as a tape and as tokens, in one set of programs. A refusal adds nothing, and what is
 * taken is well formed by the rules that the GPU applies. */
#include "formula/programs.h"
#include "fuzz/fuzz.h"
#include "ptx/ptx.h"

#include <stdlib.h>

static void settle(ptxl_programs *programs, struct programs_mark before, ptxl_status status)
{
    if (status) {
        programs_rewind(programs, before);
        REQUIRE(ptxl_programs_count(programs) == before.programs);
    }
    struct programs_mark after = programs_mark(programs);
    for (size_t i = before.programs, count, position; i < after.programs; i++) {
        const ptxl_token *tokens = ptxl_programs_tokens(programs, i, &count);
        REQUIRE(!tokens_check(tokens, count, PTXL_ORDER_POSTFIX, after.variables, after.constants, &position));
        REQUIRE(ptxl_programs_text(programs, i));
    }
}

static void add_all(const char *const *variables, const struct text *text, const ptxl_token *tokens, size_t count)
{
    ptxl_programs *programs;
    struct diagnostic diagnostic;
    REQUIRE(!programs_create(variables, &programs, &diagnostic));
    struct programs_mark mark = programs_mark(programs);
    settle(programs, mark, programs_add_formulas(programs, text->bytes, text->size, &diagnostic));
    mark = programs_mark(programs);
    settle(programs, mark, programs_add_tape(programs, text->bytes, text->size, &diagnostic));
    for (ptxl_order order = PTXL_ORDER_POSTFIX; order <= PTXL_ORDER_PREFIX; order++) {
        mark = programs_mark(programs);
        settle(programs, mark, programs_add_tokens(programs, tokens, count, order, &diagnostic));
    }
    ptxl_programs_free(programs);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text text = {0};
    struct diagnostic diagnostic;
    ptxl_token *tokens = malloc(size ? size : 1);
    REQUIRE(tokens);
    memcpy(tokens, data, size);
    text_put(&text, "");
    if (!ptx_normalize(data, size, &text, &diagnostic))
        add_all(size % 4 ? NULL : (const char *[]){"x", "y", "z", "mass (kg)", NULL}, &text, tokens,
                size / sizeof *tokens);
    text_release(&text);
    free(tokens);
    return 0;
}
