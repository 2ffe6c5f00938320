/* A channel with its memory. */
#ifndef PTXLAB_RUNTIME_CHANNEL_H
#define PTXLAB_RUNTIME_CHANNEL_H

#include "channel/channel.h"
#include "runtime/mapping.h"

struct ptxl_channel {
    ptxl_context *context;
    struct channel host;
    struct channel_layout layout;
    struct mapping mapping;
    uint64_t link;
};

#endif
