#include "support/snippet.h"

#include "base/numbers.h"
#include "base/random.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* clang-format off */
static const char opening[] = PTX(
    .visible .entry snippet(.param .u64 outputs, .param .u64 input, .param .u64 data)
    {
    .reg .b32 %r<32>, %o<8>, %t, %g, %b, %lane, %spins, %x<3>;
    .reg .b64 %d<16>, %in, %data, %out;
    .reg .b16 %h<8>;
    .reg .f32 %f<8>;
    .reg .f64 %fd<4>;
    .reg .pred %p<8>, %tired;
    mov.u32 %t, %tid.z;  mov.u32 %x0, %ntid.y;  mov.u32 %x1, %tid.y;  mad.lo.u32 %t, %t, %x0, %x1;
    mov.u32 %x2, %ntid.x;  mov.u32 %x1, %tid.x;  mad.lo.u32 %t, %t, %x2, %x1;
    mul.lo.u32 %x2, %x2, %x0;  mov.u32 %x0, %ntid.z;  mul.lo.u32 %x2, %x2, %x0;
    mov.u32 %b, %ctaid.z;  mov.u32 %x0, %nctaid.y;  mov.u32 %x1, %ctaid.y;  mad.lo.u32 %b, %b, %x0, %x1;
    mov.u32 %x0, %nctaid.x;  mov.u32 %x1, %ctaid.x;  mad.lo.u32 %b, %b, %x0, %x1;
    mad.lo.u32 %g, %b, %x2, %t;
    and.b32 %lane, %t, 31;
    ld.param.u64 %in, [input];  cvta.to.global.u64 %in, %in;
    ld.param.u64 %data, [data];  cvta.to.global.u64 %data, %data;
    mov.u32 %spins, 0;
    mov.u32 %o0, 0;  mov.u32 %o1, 0;  mov.u32 %o2, 0;  mov.u32 %o3, 0;
    mov.u32 %o4, 0;  mov.u32 %o5, 0;  mov.u32 %o6, 0;  mov.u32 %o7, 0;
);

static const char closing[] = PTX(
DONE:
    ld.param.u64 %out, [outputs];  cvta.to.global.u64 %out, %out;  mad.wide.u32 %out, %g, 32, %out;
    st.global.v4.u32 [%out], {%o0, %o1, %o2, %o3};
    st.global.v4.u32 [%out+16], {%o4, %o5, %o6, %o7};
    ret;
    }
);
/* clang-format on */

uint32_t snippet_input(uint32_t index)
{
    return (uint32_t)random_next(&(struct random){index});
}

static void put_statements(struct text *text, const char *code)
{
    for (; code && *code; code++) {
        text_append(text, code, 1);
        if (*code == ';')
            text_put(text, "\n");
    }
}

char *snippet_text(struct snippet snippet)
{
    struct text text = {0};
    text_put(&text, snippet.header ? snippet.header : ".version 8.3\n.target sm_90\n");
    text_put(&text, ".address_size 64\n");
    put_statements(&text, snippet.declarations);
    put_statements(&text, opening);
    put_statements(&text, snippet.code);
    put_statements(&text, closing);
    assert_false(text.failed);
    return text.bytes;
}

static ptxl_status try_snippet(const struct harness *harness, struct snippet snippet, struct outcome *outcome,
                               ptxl_error **error)
{
    ptxl_launch_options options = {.shared_bytes = snippet.shared_bytes, .timeout_seconds = snippet.timeout_seconds};
    outcome->threads = 1;
    snippet.block[0] = snippet.block[0] ? snippet.block[0] : 32;
    for (unsigned i = 0; i < 3; i++) {
        options.grid[i] = MAX(snippet.grid[i], 1);
        options.block[i] = MAX(snippet.block[i], 1);
        outcome->threads *= options.grid[i] * options.block[i];
    }
    assert_in_range(outcome->threads, 1, SNIPPET_MAX_THREADS);
    for (uint32_t i = 0; i < SNIPPET_WORDS; i++)
        outcome->data[i] = snippet_input(i);

    char *text = snippet_text(snippet);
    ptxl_module *module = harness_load(harness, text);
    free(text);
    size_t output_bytes = outcome->threads * sizeof outcome->outputs[0];
    uint64_t outputs = harness_upload(harness, NULL, output_bytes);
    uint64_t input = harness_upload(harness, outcome->data, sizeof outcome->data);
    uint64_t data = harness_upload(harness, NULL, sizeof outcome->data);
    ptxl_status status = harness_try(harness, module, "snippet", options, (void *[]){&outputs, &input, &data}, error);
    if (status == PTXL_OK) {
        harness_download(harness, outcome->outputs, outputs, output_bytes);
        harness_download(harness, outcome->data, data, sizeof outcome->data);
        ptxl_memory_free(harness->context, input);
    }
    /* On a GPU a kernel that timed out is still running. */
    if (status != PTXL_ERROR_TIMEOUT || runs_on_cpu(harness->engine))
        ptxl_module_free(module);
    return status;
}

static struct outcome latest;

const struct outcome *snippet_run(void **state, struct snippet snippet)
{
    ptxl_error *error = NULL;
    harness_check(try_snippet(*state, snippet, &latest, &error), &error);
    return &latest;
}

ptxl_error *snippet_fail(const struct harness *harness, struct snippet snippet)
{
    ptxl_error *error = NULL;
    try_snippet(harness, snippet, &latest, &error);
    return error;
}

void snippet_expect_error(const struct harness *harness, struct snippet snippet, ptxl_status status, const char *words)
{
    ptxl_error *error = snippet_fail(harness, snippet);
    assert_non_null(error);
    if (ptxl_error_status(error) != status || !strstr(ptxl_error_message(error), words))
        fail_msg("expected '%s', but got: %s", words, ptxl_error_text(error));
    ptxl_error_free(error);
}

void snippet_compare(const struct outcome *outcome, uint32_t thread, unsigned output, uint32_t expected,
                     const char *file, int line)
{
    uint32_t actual = outcome->outputs[thread][output];
    if (actual == expected)
        return;
    print_error("thread %u has %%o%u = %u (0x%x), but should have %u (0x%x)\n", thread, output, actual, actual,
                expected, expected);
    _fail(file, line);
}
