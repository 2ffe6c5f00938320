#include "inject/complain.h"

#include "base/file.h"
#include "data/output.h"
#include "ptx/ptx.h"
#include "runtime/error.h"

#include <errno.h>
#include <string.h>

bool complain_of(const struct diagnostic *diagnostic, const char *file, const struct text *source)
{
    ptxl_error *error;
    error_report(diagnostic, file, source, &error);
    report_library_error(error);
    return false;
}

bool read_or_complain(const char *path, struct text *contents)
{
    int reason = file_read(path, PTX_MAX_BYTES, contents);
    if (reason == EFBIG)
        return complain(path, "the file is larger than the limit of 1 GiB");
    return !reason || complain(path, "cannot read the file: %s", strerror(reason));
}

bool write_or_complain(const char *path, const struct text *contents)
{
    struct diagnostic diagnostic;
    if (contents->failed)
        return complain_of_memory();
    return !output_write(path, &(struct output_part){contents->bytes, contents->size}, 1, &diagnostic) ||
           complain(path, "%s", diagnostic.message);
}
