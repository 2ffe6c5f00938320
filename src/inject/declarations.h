/* Preprocessed CUDA C++, read just far enough for `build`. */
#ifndef PTXLAB_INJECT_DECLARATIONS_H
#define PTXLAB_INJECT_DECLARATIONS_H

#include "base/text.h"

/* Fills an empty text with the source, in which each kernel of that name that is declared but not defined has an empty
 * body. Only then does nvcc write the host's side of its launch. Gives false, and no text, if there is none. */
bool define_declared_kernels(const struct text *source, const char *kernel, struct text *result);

/* Whether the word stands in any of the files that the source was made from, other than the C++ library's. */
bool sources_mention(const struct text *source, const char *word);

#endif
