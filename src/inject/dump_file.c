#include "inject/dump_file.h"

#include "base/file.h"
#include "base/text.h"
#include "ptx/ptx.h"
#include "runtime/names.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#define ANY_HEADING "// ptxlab dump "
#define HEADING ANY_HEADING "1: "

void readable_name(const char *kernel, char name[READABLE_NAME_SIZE])
{
    static const char anonymous[] = "(anonymous namespace)::";
    char *demangled = name_demangle(kernel);
    size_t length = 0;
    int angles = 0;
    for (const char *at = demangled ? demangled : kernel; *at && length < READABLE_NAME_SIZE - 1; at++) {
        while (begins_with(at, anonymous))
            at += strlen(anonymous);
        angles += (*at == '<') - (*at == '>');
        if (!*at || (*at == '(' && !angles && demangled))
            break;
        if (is_class(*at, CHARACTER_WORD) && *at != '$')
            name[length++] = *at;
        else if (length && !strchr("._", name[length - 1]))
            name[length++] = *at == ':' ? '.' : '_';
    }
    while (demangled && length > 1 && strchr("._", name[length - 1]))
        length--;
    name[length] = '\0';
    if (!length)
        memcpy(name, "kernel", sizeof "kernel");
    free(demangled);
}

void dump_compose(const char *kernel, const struct text *code, struct text *file)
{
    struct text rest = {0};
    char *demangled = name_demangle(kernel), digest[DIGEST_TEXT_SIZE];
    if (demangled)
        text_format(&rest, "// %s\n", demangled);
    text_put(
        &rest,
        "// Edit this for `ptxlab exec --override`. Without its first line, it replaces every kernel of its name.\n");
    text_append(&rest, code->bytes, code->size);
    digest_format(digest_of(rest.bytes, rest.size), digest);
    text_format(file, HEADING "%s %s\n", digest, kernel);
    text_append(file, rest.bytes, rest.size);
    file->failed |= rest.failed || code->failed;
    text_release(&rest);
    free(demangled);
}

struct dump_heading dump_read_heading(const struct text *file)
{
    struct dump_heading heading = {.kernel = {"", 0}, .is_edited = true};
    const char *newline = file->size ? strchr(file->bytes, '\n') : NULL;
    heading.is_other_version = newline && begins_with(file->bytes, ANY_HEADING) && !begins_with(file->bytes, HEADING) &&
                               isdigit((unsigned char)file->bytes[strlen(ANY_HEADING)]);
    if (!newline || (size_t)(newline - file->bytes) <= strlen(HEADING) + DIGEST_TEXT_SIZE ||
        !begins_with(file->bytes, HEADING) || !digest_parse(file->bytes + strlen(HEADING), &heading.original))
        return heading;
    const char *kernel = file->bytes + strlen(HEADING) + DIGEST_TEXT_SIZE;
    heading.kernel = (struct span){kernel, (uint32_t)strcspn(kernel, " \t\n")};
    heading.is_edited =
        !digest_equal(heading.original, digest_of(newline + 1, (size_t)(file->bytes + file->size - newline - 1)));
    return heading;
}

int dump_read_file(const char *path, struct text *text)
{
    struct text bytes = {0};
    struct diagnostic diagnostic;
    int reason = file_read(path, PTX_MAX_BYTES, &bytes);
    if (!reason && ptx_normalize(bytes.bytes, bytes.size, text, &diagnostic))
        reason = diagnostic.status == PTXL_ERROR_MEMORY ? ENOMEM : EILSEQ;
    text_release(&bytes);
    return reason;
}
