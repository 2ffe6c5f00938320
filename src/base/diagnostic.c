#include "base/diagnostic.h"

#include <stdarg.h>
#include <stdio.h>

ptxl_status fail_at(struct diagnostic *diagnostic, ptxl_status status, uint32_t line, uint32_t column,
                    const char *format, ...)
{
    diagnostic->status = status;
    diagnostic->line = line;
    diagnostic->column = column;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(diagnostic->message, sizeof diagnostic->message, format, arguments);
    va_end(arguments);
    return status;
}
