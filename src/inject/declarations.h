/* Preprocessed CUDA C++, read just far enough for `build`. */
#ifndef PTXLAB_INJECT_DECLARATIONS_H
#define PTXLAB_INJECT_DECLARATIONS_H

#include "inject/outline.h"
#include "inject/session.h"

/* Fills an empty text with the source, in which each kernel of that name that is declared but not defined has an empty
 * body. Only then does nvcc write the host's side of its launch. Gives false, and no text, if there is none. `spared`
 * lists the declarations that are to stay as they are. */
bool define_declared_kernels(const struct text *source, const char *kernel, const struct records *spared,
                             struct text *result);

/* A record of that list. Its subject is a declaration's key. */
#define SPARED_DECLARATION "spared"

/* Whether this kernel of the compiled PTX got its body in that way. If so, gives its declaration's key. */
bool is_only_declared(const struct item *kernel, char key[DIGEST_TEXT_SIZE]);

/* Whether the word stands in any of the files that the source was made from, other than the C++ library's. */
bool sources_mention(const struct text *source, const char *word);

#endif
