/* The declarations that a kernel needs to call the driver's functions. */
#ifndef PTXLAB_TESTS_ENGINES_SERVICES_H
#define PTXLAB_TESTS_ENGINES_SERVICES_H

#include "base/text.h"

#include <string.h>

static inline void declare_services(struct text *text)
{
    text_put(text, ".extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);"
                   ".extern .func (.param .b64 pointer) malloc(.param .b64 size);"
                   ".extern .func free(.param .b64 pointer);"
                   ".extern .func __assertfail(.param .b64 condition, .param .b64 file, .param .b32 line,"
                   " .param .b64 function, .param .b64 character_size);");
}

static inline void declare_string(struct text *text, const char *name, const char *string)
{
    text_format(text, ".global .b8 %s[%zu] = {", name, strlen(string) + 1);
    for (; *string; string++)
        text_format(text, "%d, ", (unsigned char)*string);
    text_put(text, "0};");
}

#endif
