/* What the front end's tests share. A helper that cannot do its job fails the test. */
#ifndef PTXLAB_TESTS_PTX_HELPERS_H
#define PTXLAB_TESTS_PTX_HELPERS_H

#include "base/numbers.h"
#include "base/process.h"
#include "ptx/ptx.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#undef fail /* cmocka has one too. */
#include <cmocka.h>

#define HEADER ".version 8.3\n.target sm_90\n.address_size 64\n"
#define HANDWRITTEN_SAMPLE "tests/ptx/samples/handwritten.ptx"

struct text read_text(const char *path);
/* Parses a copy of exactly this size, so that the sanitizer sees any read past its NUL. */
ptxl_status try_parse(const char *text, size_t size, struct ir_module **module, struct diagnostic *diagnostic);
struct ir_module *must_parse(const char *text);
struct text must_print(const struct ir_module *module, struct ptx_print_options options);
/* Parses and prints the whole module. */
struct text reprint(const char *text);
/* Shows the first line that differs. */
void assert_same_text(const char *a, const char *b);
uint32_t function_named(const struct ir_module *module, const char *name);
uint32_t variable_named(const struct ir_module *module, const char *name);

/* Runs a program that reads the file "input.SUFFIX" and writes the file "output", in a folder of its own. Gives whether
 * it succeeded. `messages` may be NULL, and then it must succeed. */
bool run_on_text(const char *const *words, const char *suffix, const char *input, struct text *output,
                 struct text *messages);
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
/* ptxas's cubin for sm_90. */
struct text assemble(const char *ptx, const char *option);

#endif
