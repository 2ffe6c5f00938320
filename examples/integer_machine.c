/* A small 256-bit integer machine. Its three opcodes are PTX functions, and its programs are tokens.
 * One program finds Fibonacci numbers, with a loop whose length depends on the row. The other never ends. */
#include <ptxlab/vm.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LOAD(name) \
    "ld.param.v2.u64 {%" name "0, %" name "1}, [" name "]; ld.param.v2.u64 {%" name "2, %" name "3}, [" name "+16];\n"
#define OPCODE(name, body)                                                                                    \
    ".func (.param .align 16 .b8 r[32]) " name "(.param .align 16 .b8 a[32], .param .align 16 .b8 b[32]) {\n" \
    ".reg .u64 %a<4>, %b<4>;\n" LOAD("a") LOAD("b") body                                                      \
        "\nst.param.v2.u64 [r], {%a0, %a1}; st.param.v2.u64 [r+16], {%a2, %a3}; ret; }\n"
#define SUBTRACT \
    "sub.cc.u64 %a0, %a0, %b0; subc.cc.u64 %a1, %a1, %b1; subc.cc.u64 %a2, %a2, %b2; subc.cc.u64 %a3, %a3, %b3;"

/* clang-format off */
static const char source[] =
    ".version 8.0\n.target sm_75\n.address_size 64\n"
    OPCODE("add256", "add.cc.u64 %a0, %a0, %b0; addc.cc.u64 %a1, %a1, %b1;"
                     "addc.cc.u64 %a2, %a2, %b2; addc.u64 %a3, %a3, %b3;")
    OPCODE("subtract256", SUBTRACT)
    OPCODE("less256", SUBTRACT "subc.u64 %a0, 0, 0; and.b64 %a0, %a0, 1;"
                               "mov.u64 %a1, 0; mov.u64 %a2, 0; mov.u64 %a3, 0;");

enum { ADD = PTXL_VM_FIRST_FUNCTION, SUB, LESS };
enum { ZERO = PTXL_TOKEN(PTXL_VM_CONSTANT, 0), ONE = PTXL_TOKEN(PTXL_VM_CONSTANT, 1) };
enum { PROGRAMS = 2, LENGTH = 24, ROWS = 3, WORDS = 8 };
#define OP(name, n) PTXL_TOKEN(PTXL_VM_##name, n)

static const ptxl_token tokens[PROGRAMS][LENGTH] = {
    {ONE, ZERO, OP(VARIABLE, 0),                        /* previous, current, n */
     OP(COPY, 0), ONE, LESS, OP(JUMP_IF, 15),           /* 3: while n >= 1 */
     ONE, SUB,
     OP(SWAP, 2), OP(COPY, 1), ADD,                     /* n, current, next */
     OP(SWAP, 1), OP(SWAP, 2),                          /* current, next, n */
     OP(JUMP, 3),
     PTXL_VM_DROP},                                     /* 15 */
    {OP(JUMP, 0)},
};
/* clang-format on */

static ptxl_context *context;
static ptxl_error *error;

static void check(ptxl_status status)
{
    if (status) {
        fprintf(stderr, "%s\n", ptxl_error_text(error));
        exit(EXIT_FAILURE);
    }
}

static uint64_t upload(const void *source_bytes, size_t size)
{
    uint64_t address;
    check(ptxl_memory_allocate(context, size, &address, &error));
    check(ptxl_memory_write(context, address, source_bytes, size, NULL, &error));
    return address;
}

/* Destroys the value. */
static void print_decimal(uint32_t value[WORDS])
{
    uint64_t rest = 0, is_left = 0;
    for (int i = WORDS; i--; rest %= 10) {
        rest = rest << 32 | value[i];
        is_left |= value[i] = (uint32_t)(rest / 10);
    }
    if (is_left)
        print_decimal(value);
    putchar('0' + (int)rest);
}

int main(void)
{
    const uint32_t constants[][WORDS] = {{0}, {1}}, inputs[ROWS][WORDS] = {{10}, {100}, {370}};
    uint32_t results[PROGRAMS][ROWS][WORDS] = {0}, faults[PROGRAMS][ROWS] = {0};
    ptxl_vm_options options = {.size = sizeof options,
                               .value_bits = 256,
                               .functions = (const char *[]){"add256", "subtract256", "less256", NULL}};
    ptxl_vm *vm;
    check(ptxl_context_create(NULL, &context, &error));
    check(ptxl_vm_create(context, source, strlen(source), &options, &vm, &error));

    ptxl_token_arrays programs = {.size = sizeof programs,
                                  .tokens = upload(tokens, sizeof tokens),
                                  .programs = PROGRAMS,
                                  .length = LENGTH,
                                  .constants = upload(constants, sizeof constants),
                                  .constant_count = 2};
    ptxl_vm_run_options run = {.size = sizeof run,
                               .rows = ROWS,
                               .variables = 1,
                               .max_steps = 10000,
                               .data = upload(inputs, sizeof inputs),
                               .output = upload(results, sizeof results),
                               .faults = upload(faults, sizeof faults)};
    check(ptxl_vm_run(vm, &programs, &run, &error));
    check(ptxl_memory_read(context, results, run.output, sizeof results, NULL, &error));
    check(ptxl_memory_read(context, faults, run.faults, sizeof faults, NULL, &error));
    for (int row = 0; row < ROWS; row++) {
        printf("F(%u) = ", inputs[row][0]);
        print_decimal(results[0][row]);
        putchar('\n');
    }
    printf("the endless program: %s\n", ptxl_fault_text(faults[1][0]));

    const uint64_t buffers[] = {programs.tokens, programs.constants, run.data, run.output, run.faults};
    for (size_t i = 0; i < sizeof buffers / sizeof *buffers; i++)
        ptxl_memory_free(context, buffers[i]);
    ptxl_vm_free(vm);
    ptxl_context_free(context);
    return 0;
}
