#include "sass/assemble_memo.h"

#include "base/large.h"
#include "base/numbers.h"

#include <stdlib.h>

enum {
    MOST_BYTES = 8 << 20,
    LEAST_FILE_BYTES = 4096,
    BYTES_PER_SLOT = 64,
    CACHE_LINE = 64,
    ENTRY_LINES = 4,
    CODES = 1024
};

/* The instruction follows, without its unused operands, and then the text. */
struct entry {
    struct sass_word word;
    uint32_t hash;
    uint16_t instruction_bytes, text_bytes;
};

bool memo_open(struct memo *memo, size_t file_bytes)
{
    if (file_bytes < LEAST_FILE_BYTES)
        return true;
    memo->capacity = MIN(file_bytes, MOST_BYTES);
    memo->slot_count = memo->capacity / BYTES_PER_SLOT;
    memo->used = sizeof(struct entry);
    memo->slots = calloc(memo->slot_count, sizeof *memo->slots);
    memo->entries = allocate_large(memo->capacity);
    memo->codes = calloc(CODES, sizeof *memo->codes);
    return memo->slots && memo->entries && memo->codes;
}

void memo_release(struct memo *memo)
{
    free(memo->codes);
    free(memo->slots);
    free(memo->entries);
    *memo = (struct memo){0};
}

uint32_t memo_hash(struct span text)
{
    uint64_t hash = text.length, chunk;
    for (size_t i = 0; text.length >= sizeof chunk && i < text.length; i += sizeof chunk) {
        memcpy(&chunk, text.bytes + MIN(i, text.length - sizeof chunk), sizeof chunk);
        hash = (hash ^ hash >> 32 ^ chunk) * 0x9e3779b97f4a7c15;
    }
    return (uint32_t)(hash >> 32);
}

static uint32_t *slot_for(const struct memo *memo, uint32_t hash)
{
    return &memo->slots[(uint64_t)hash * memo->slot_count >> 32];
}

void memo_prefetch(const struct memo *memo, uint32_t far_hash, uint32_t near_hash)
{
    if (!memo->slots)
        return;
    __builtin_prefetch(slot_for(memo, far_hash));
    size_t offset = MIN(*slot_for(memo, near_hash), memo->capacity - (size_t)ENTRY_LINES * CACHE_LINE);
    for (size_t i = 0; i < ENTRY_LINES; i++)
        __builtin_prefetch(memo->entries + offset + i * CACHE_LINE);
}

bool memo_find(const struct memo *memo, struct span text, uint32_t hash, struct sass_instruction *instruction,
               struct sass_word *word)
{
    uint32_t offset = memo->slots ? *slot_for(memo, hash) : 0;
    if (!offset)
        return false;
    struct entry entry;
    memcpy(&entry, memo->entries + offset, sizeof entry);
    const char *stored = memo->entries + offset + sizeof entry;
    if (entry.hash != hash || entry.text_bytes != text.length ||
        memcmp(stored + entry.instruction_bytes, text.bytes, text.length) != 0)
        return false;
    memcpy(instruction, stored, entry.instruction_bytes);
    *word = entry.word;
    return true;
}

void memo_add(struct memo *memo, struct span text, uint32_t hash, const struct sass_instruction *instruction,
              struct sass_word word)
{
    size_t kept =
        offsetof(struct sass_instruction, operands) + instruction->operand_count * sizeof(struct sass_operand);
    size_t bytes = align_up(sizeof(struct entry) + kept + text.length, sizeof(uint64_t));
    if (!memo->slots || bytes > LEAST_FILE_BYTES / 2)
        return;
    if (bytes > memo->capacity - memo->used) {
        memset(memo->slots, 0, memo->slot_count * sizeof *memo->slots);
        memo->used = sizeof(struct entry);
    }
    struct entry entry = {word, hash, (uint16_t)kept, (uint16_t)text.length};
    char *stored = mempcpy(memo->entries + memo->used, &entry, sizeof entry);
    memcpy(mempcpy(stored, instruction, kept), text.bytes, text.length);
    *slot_for(memo, hash) = (uint32_t)memo->used;
    memo->used += bytes;
}

struct memo_code *memo_code_for(const struct memo *memo, struct span text)
{
    return memo->codes && text.length <= sizeof memo->codes->text ? &memo->codes[memo_hash(text) % CODES] : NULL;
}
