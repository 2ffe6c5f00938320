/* Embeds the interpreters that the build made. images.def has a row for each. */
#include "interp/tables.h"

#include <stddef.h>

#define IMAGE(name, sm, is_text, path)                                                                             \
    __asm__(".pushsection .rodata\n.balign 16\n" #name "_" #sm "_" #is_text "_begin: .incbin \"" path "\"\n" #name \
            "_" #sm "_" #is_text "_end:\n.popsection");                                                            \
    extern const uint8_t name##_##sm##_##is_text##_begin[] __attribute__((visibility("hidden")));                  \
    extern const uint8_t name##_##sm##_##is_text##_end[] __attribute__((visibility("hidden")));
#include "interp/images.def"
#undef IMAGE

const struct interpreter_image interpreter_images[] = {
#define IMAGE(name, sm, is_text, path) \
    {INTERPRETER_##name, sm, is_text, name##_##sm##_##is_text##_begin, name##_##sm##_##is_text##_end},
#include "interp/images.def"
    {0},
};
