/* The channel's operations for hand-written PTX. A module declares them `.extern`, and their definitions are appended
 * to its text, so that to every engine they are the module's own functions. */
#ifndef PTXLAB_CHANNEL_LINK_H
#define PTXLAB_CHANNEL_LINK_H

#include "base/text.h"
#include "ir/layout.h"

/* If the module declares any of them, changes `source`, in which every line keeps its number, and replaces *module. */
ptxl_status channel_link(struct text *source, struct ir_module **module, struct diagnostic *diagnostic);

/* Appends a note that names the function, if this line lies in one that was linked in. */
void channel_describe_line(const struct ir_module *module, uint32_t line, struct text *text);

/* Whether the kernel may wait for the host, through those functions or the device headers. */
bool channel_is_used(const struct ir_module *module, const struct ir_layout *layout);

#endif
