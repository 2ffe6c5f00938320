/* The words of the .sass format that the assembler and the disassembler share. */
#ifndef PTXLAB_SASS_PROGRAM_WORDS_H
#define PTXLAB_SASS_PROGRAM_WORDS_H

#include "cubin/cubin.h"
#include "sass/syntax.h"

/* Stands for the instruction after the next CALL, wherever edits move that. */
#define SASS_RETURN_LABEL ".return"

/* In a subroutine that only one CALL reaches, stands for the instruction after that. */
#define SASS_CALLER_LABEL ".caller"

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
    return sass_character_classes[(uint8_t)c] != 0;
}

#endif
