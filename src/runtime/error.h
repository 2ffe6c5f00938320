/* From a diagnostic to the error that the caller keeps. */
#ifndef PTXLAB_RUNTIME_ERROR_H
#define PTXLAB_RUNTIME_ERROR_H

#include "base/diagnostic.h"
#include "base/text.h"

/* Returns the diagnostic's status, having set *error unless `error` is NULL. `file` and `source` are what the
 * diagnostic's line counts in; either may be NULL. */
ptxl_status error_report(const struct diagnostic *diagnostic, const char *file, const struct text *source,
                         ptxl_error **error);

/* The same, and `notes`, unless NULL, ends the error's text. */
ptxl_status error_report_with_notes(const struct diagnostic *diagnostic, const char *file, const struct text *source,
                                    const char *notes, ptxl_error **error);

/* For a public function that was given a NULL it cannot take. */
ptxl_status error_report_null(const char *function, ptxl_error **error);

#endif
