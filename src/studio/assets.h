/* The page's files, which the build embeds. */
#ifndef PTXLAB_STUDIO_ASSETS_H
#define PTXLAB_STUDIO_ASSETS_H

struct asset {
    const char *name;
    const char *begin, *end;
};

/* NULL if there is none. */
const struct asset *asset_find(const char *name);
const char *asset_media_type(const struct asset *asset);

#endif
