#include "studio/assets.h"

#include "base/numbers.h"

#include <string.h>

#define ASSET(number, name, path)                                                                 \
    __asm__(".pushsection .rodata\nasset_" #number "_begin: .incbin \"" path "\"\nasset_" #number \
            "_end:\n.popsection");                                                                \
    extern const char asset_##number##_begin[] __attribute__((visibility("hidden")));             \
    extern const char asset_##number##_end[] __attribute__((visibility("hidden")));
#include "studio/assets.def"
#undef ASSET

static const struct asset assets[] = {
#define ASSET(number, name, path) {name, asset_##number##_begin, asset_##number##_end},
#include "studio/assets.def"
};

const struct asset *asset_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(assets); i++)
        if (strcmp(assets[i].name, name) == 0)
            return &assets[i];
    return NULL;
}

const char *asset_media_type(const struct asset *asset)
{
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(strrchr(asset->name, '.'), types[i][0]) == 0)
            return types[i][1];
    return "text/plain; charset=utf-8";
}
