/* The words of the .sass format that the assembler and the disassembler share. */
#ifndef PTXLAB_SASS_PROGRAM_WORDS_H
#define PTXLAB_SASS_PROGRAM_WORDS_H

#include "cubin/cubin.h"

/* Stands for the instruction after the next CALL, wherever edits move that. */
#define SASS_RETURN_LABEL ".return"

#define SASS_LINK_WORDS                                                          \
    {                                                                            \
        "calls", "address_taken", "calls_indirectly", "takes_address", "imports" \
    }

/* Columns: word, type. Any other type is written relocation(TYPE, SYMBOL). */
#define SASS_RELOCATION_WORDS(X)        \
    X("address", CUBIN_ADDRESS)         \
    X("generic", CUBIN_GENERIC_ADDRESS) \
    X("low", CUBIN_ADDRESS_LOW)         \
    X("high", CUBIN_ADDRESS_HIGH)       \
    X("callee", CUBIN_CALLEE)

static inline bool sass_is_name_character(char c)
{
    /* With no branches, which hexadecimal digits would make unpredictable. */
    return ((unsigned)(c | 0x20) - 'a' < 26) | ((unsigned)c - '0' < 10) | (c == '_') | (c == '.') | (c == '$');
}

#endif
