/* Unrolled loops and instances of a template repeat most of their lines, so the assembler remembers what each text
 * stands for. A zeroed memo is empty. It may forget anything. */
#ifndef PTXLAB_SASS_ASSEMBLE_MEMO_H
#define PTXLAB_SASS_ASSEMBLE_MEMO_H

#include "sass/assemble_scanner.h"
#include "sass/instruction.h"

/* A control code and the text that gives it. */
struct memo_code {
    char text[41];
    uint8_t length;
    struct sass_control control;
};

struct memo {
    struct memo_code *codes;
    uint32_t *slots; /* Offsets in `entries`; 0 for none. */
    char *entries;
    size_t slot_count, used, capacity;
};

/* Sizes it for a file. False if memory ran out. */
bool memo_open(struct memo *memo, size_t file_bytes);
void memo_release(struct memo *memo);

uint32_t memo_hash(struct span text);
/* Starts to fetch what two coming searches need: one far ahead, and one that was far ahead a while ago. */
void memo_prefetch(const struct memo *memo, uint32_t far_hash, uint32_t near_hash);
bool memo_find(const struct memo *memo, struct span text, uint32_t hash, struct sass_instruction *instruction,
               struct sass_word *word);
/* The text must mean the same anywhere in the file. */
void memo_add(struct memo *memo, struct span text, uint32_t hash, const struct sass_instruction *instruction,
              struct sass_word word);
/* Where the code with this text is kept, though another may be there now. NULL if it cannot be kept. */
struct memo_code *memo_code_for(const struct memo *memo, struct span text);

#endif
