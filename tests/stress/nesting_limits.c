/* The deepest nesting of each kind fits the stack that the docs ask of a thread. */
#include "ptxlab/debug.h"
#include "ptxlab/formula.h"
#include "stress/capped.h"

#include <pthread.h>

/* The docs speak of a release build. */
#if defined __OPTIMIZE__ && !IS_SANITIZED
enum { STACK_BYTES = 512 << 10 };
#else
enum { STACK_BYTES = 16 << 20 };
#endif

#define KERNEL \
    ".global .u32 g[2]; .entry k(.param .u64 out) { .reg .u64 a; .reg .u32 v; ld.param.u64 a, [out]; mov.u32 v, 42;"
#define END "; st.global.u32 [a], v; }"

struct attempt {
    const struct harness *harness;
    ptxl_status (*read)(const struct harness *harness, const char *text);
    struct text text;
    ptxl_status status;
};

/* `open` and `close` are repeated. `within` is the status when that is `most` times. */
struct nest {
    const char *start, *open, *middle, *close, *end;
    unsigned most;
    ptxl_status within;
};

static void *run_attempt(void *user)
{
    struct attempt *attempt = user;
    attempt->status = attempt->read(attempt->harness, attempt->text.bytes);
    return NULL;
}

static ptxl_status try_on_small_stack(struct attempt attempt, const struct nest *nest, unsigned depth)
{
    text_format(&attempt.text, "%s", nest->start);
    for (unsigned i = 0; i < 2 * depth + 1; i++)
        text_format(&attempt.text, "%s", i < depth ? nest->open : i == depth ? nest->middle : nest->close);
    text_format(&attempt.text, "%s", nest->end);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    assert_int_equal(pthread_attr_setstacksize(&attributes, STACK_BYTES), 0);
    assert_int_equal(pthread_create(&thread, &attributes, run_attempt, &attempt), 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
    text_release(&attempt.text);
    return attempt.status;
}

static void try_nests(struct attempt attempt, const struct nest *nests, size_t count, ptxl_status past)
{
    for (const struct nest *nest = nests; nest < nests + count; nest++) {
        ptxl_status at = try_on_small_stack(attempt, nest, nest->most);
        ptxl_status beyond = try_on_small_stack(attempt, nest, nest->most + 1);
        if (at != nest->within || beyond != past)
            fail_msg("%u of '%s' give status %d, and one more %d", nest->most, nest->open, at, beyond);
    }
}

static ptxl_status read_formula(const struct harness *harness, const char *text)
{
    (void)harness;
    ptxl_programs *programs = NULL;
    ptxl_status status = ptxl_programs_create(NULL, &programs, NULL);
    status = status ? status : ptxl_programs_add_formulas(programs, text, strlen(text), NULL, NULL);
    ptxl_programs_free(programs);
    return status;
}

static void formulas(void **state)
{
    static const struct nest nests[] = {
        {"", "(", "x", ")", "", 1000, PTXL_OK},
        {"", "x ** ", "2.5", "", "", 1000, PTXL_OK},
        {"", "not ", "x", "", "", 1000, PTXL_OK},
        {"", "x if x else ", "x", "", "", 1000, PTXL_OK},
        {"", "atan2(x, ", "x", ")", "", 1000, PTXL_OK},
        {"", "where(x, x, ", "x", ")", "", 1000, PTXL_OK},
        {"", "Piecewise((", "x", ", x))", "", 1000, PTXL_OK},
        {"", "Piecewise((", "sine(x)", ", x))", "", 1000, PTXL_ERROR_INPUT},
        {"", "x or x and x < x | x & x + x * where(x, x, ", "x", ")", "", 1000, PTXL_ERROR_LIMIT},
    };
    try_nests((struct attempt){*state, .read = read_formula}, nests, COUNT_OF(nests), PTXL_ERROR_LIMIT);
}

static ptxl_status launch_ptx(const struct harness *harness, const char *text)
{
    ptxl_module *module = NULL;
    uint64_t out = 0;
    ptxl_status status = ptxl_module_load(harness->context, text, strlen(text), NULL, &module, NULL);
    status = status ? status : ptxl_memory_allocate(harness->context, sizeof(uint32_t), &out, NULL);
    status = status ? status : harness_try(harness, module, NULL, (ptxl_launch_options){0}, (void *[]){&out}, NULL);
    ptxl_memory_free(harness->context, out);
    ptxl_module_free(module);
    return status;
}

/* The kernel's own braces are one level. */
static void ptx(void **state)
{
    static const struct nest nests[] = {
        {PTX_HEADER KERNEL, "{", "", "}", "mov.u32 v, v" END, 999, PTXL_OK},
        {PTX_HEADER KERNEL "mov.u32 v, ", "(", "1", ")", END, 999, PTXL_OK},
        {PTX_HEADER KERNEL "mov.u32 v, ", "~", "1", "", END, 999, PTXL_OK},
        {PTX_HEADER KERNEL "mov.u32 v, ", "1 ? 1 : ", "1", "", END, 999, PTXL_OK},
        {PTX_HEADER KERNEL "mov.b32 v, ", "{", "v", "}", END, 999, PTXL_ERROR_INPUT},
        {PTX_HEADER KERNEL "ld.global.u32 v, ", "g[", "v", "]", END, 999, PTXL_ERROR_INPUT},
        {PTX_HEADER KERNEL "ld.global.u32 v, ", "[a, ", "v", "]", END, 999, PTXL_ERROR_INPUT},
    };
    try_nests((struct attempt){*state, .read = launch_ptx}, nests, COUNT_OF(nests), PTXL_ERROR_LIMIT);
}

static ptxl_status evaluate(const struct harness *harness, const char *text)
{
    static const char source[] = PTX_HEADER KERNEL "mov.u32 v, v" END;
    ptxl_module *module = NULL;
    ptxl_debugger *debugger = NULL;
    ptxl_launch_options launch = {.size = sizeof launch, .engine = harness->engine};
    ptxl_debug_value value = {.size = sizeof value};
    ptxl_status status = ptxl_module_load(harness->context, source, strlen(source), NULL, &module, NULL);
    void *arguments[] = {&(uint64_t){0}};
    status = status ? status : ptxl_debugger_create(ptxl_module_kernel(module, 0), &launch, arguments, &debugger, NULL);
    status = status ? status : ptxl_debug_move(debugger, PTXL_DEBUG_STEP, PTXL_SCOPE_LAUNCH, NULL);
    status = status ? status : ptxl_debug_evaluate(debugger, text, &value, NULL);
    ptxl_debugger_free(debugger);
    ptxl_module_free(module);
    return status;
}

static void debugger_expressions(void **state)
{
    static const struct nest nests[] = {{"", "(", "1", ")", "", 63, PTXL_OK}, {"", "u32(", "1", ")", "", 63, PTXL_OK}};
    try_nests((struct attempt){*state, .read = evaluate}, nests, COUNT_OF(nests), PTXL_ERROR_ARGUMENT);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(formulas), cmocka_unit_test(ptx),
                                       cmocka_unit_test(debugger_expressions)};
    return capped_main(argc, argv, tests, COUNT_OF(tests));
}
