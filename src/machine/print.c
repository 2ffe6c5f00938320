#include "machine/print.h"

#include "base/numbers.h"

#include <ctype.h>
#include <string.h>

/* No field is wider than CUDA's whole output buffer. */
enum { MAX_FIELD = 1 << 20 };

struct printer {
    struct machine_reader reader;
    struct text *text;
    const char *next;
    uint64_t arguments;
    int count;
    bool faulted;
};

/* "%[flags][width][.precision][length]letter" */
struct conversion {
    char flags[8];
    int width;
    int precision; /* Negative if there is none. */
    unsigned bytes;
    char letter;
};

bool machine_read_string(struct machine_reader reader, uint64_t address, size_t limit, struct text *text)
{
    for (size_t i = 0; i < limit; i++) {
        char byte;
        if (!reader.read(reader.user, address + i, &byte, 1))
            return false;
        if (!byte)
            break;
        text_append(text, &byte, 1);
    }
    return true;
}

/* Each argument is aligned to its size. */
static uint64_t take_argument(struct printer *printer, uint32_t size)
{
    uint64_t value = 0, address = align_up(printer->arguments, size);
    printer->faulted = printer->faulted || !printer->reader.read(printer->reader.user, address, &value, size);
    printer->arguments = address + size;
    printer->count++;
    return value;
}

static int take_number(struct printer *printer)
{
    int64_t number = 0;
    if (*printer->next == '*') {
        printer->next++;
        number = (int32_t)take_argument(printer, 4);
    } else {
        for (; isdigit((unsigned char)*printer->next); printer->next++)
            number = MIN(number * 10 + (*printer->next - '0'), MAX_FIELD);
    }
    return (int)MAX(MIN(number, MAX_FIELD), -MAX_FIELD);
}

static struct conversion take_conversion(struct printer *printer)
{
    struct conversion conversion = {.precision = -1, .bytes = 4};
    for (; *printer->next && strchr("#0 +-", *printer->next); printer->next++)
        if (!strchr(conversion.flags, *printer->next))
            conversion.flags[strlen(conversion.flags)] = *printer->next;
    conversion.width = take_number(printer);
    if (*printer->next == '.') {
        printer->next++;
        conversion.precision = take_number(printer);
    }
    for (; *printer->next && strchr("hlzjtL", *printer->next); printer->next++)
        conversion.bytes = *printer->next == 'h' ? MAX(conversion.bytes / 2, 1) : 8;
    conversion.letter = *printer->next;
    printer->next += conversion.letter != '\0';
    return conversion;
}

/* The arguments are the width, the precision and the value. */
static void put_field(struct printer *printer, const struct conversion *conversion, const char *ending, ...)
{
    char format[24] = "%";
    stpcpy(stpcpy(stpcpy(format + 1, conversion->flags), "*.*"), ending);
    va_list arguments;
    va_start(arguments, ending);
    text_format_list(printer->text, format, arguments);
    va_end(arguments);
}

static void put_integer(struct printer *printer, const struct conversion *conversion)
{
    unsigned spare = 64 - 8 * conversion->bytes;
    uint64_t high = take_argument(printer, MAX(conversion->bytes, 4)) << spare;
    long long value = strchr("di", conversion->letter) ? (int64_t)high >> spare : (int64_t)(high >> spare);
    put_field(printer, conversion, (char[]){'l', 'l', conversion->letter, 0}, conversion->width, conversion->precision,
              value);
}

static void put_float(struct printer *printer, const struct conversion *conversion)
{
    uint64_t bits = take_argument(printer, 8);
    double value;
    memcpy(&value, &bits, sizeof value);
    put_field(printer, conversion, (char[]){conversion->letter, 0}, conversion->width, conversion->precision, value);
}

static void put_string(struct printer *printer, const struct conversion *conversion)
{
    uint64_t address = take_argument(printer, 8);
    struct text string = {0};
    size_t limit = conversion->precision < 0 ? MAX_FIELD : (size_t)conversion->precision;
    if (!address)
        text_put(&string, "(null)");
    else if (!printer->faulted)
        printer->faulted = !machine_read_string(printer->reader, address, limit, &string);
    printer->text->failed |= string.failed;
    put_field(printer, conversion, "s", conversion->width, conversion->precision, string.bytes ? string.bytes : "");
    text_release(&string);
}

static void put_conversion(struct printer *printer)
{
    const char *start = printer->next++;
    struct conversion conversion = take_conversion(printer);
    char letter = conversion.letter;
    if (letter == '%')
        text_put(printer->text, "%");
    else if (letter == 's')
        put_string(printer, &conversion);
    else if (letter == 'c')
        put_field(printer, &conversion, "c", conversion.width, -1, (int)take_argument(printer, 4));
    else if (letter == 'p')
        put_field(printer, &conversion, "p", conversion.width, -1, (uintptr_t)take_argument(printer, 8));
    else if (letter && strchr("diouxX", letter))
        put_integer(printer, &conversion);
    else if (letter && strchr("eEfFgGaA", letter))
        put_float(printer, &conversion);
    else
        text_append(printer->text, start, (size_t)(printer->next - start));
}

bool machine_print(struct machine_reader reader, uint64_t format, uint64_t arguments, struct text *text, int *count)
{
    *count = -1;
    if (!format)
        return true;
    struct text pattern = {0};
    struct printer printer = {.reader = reader, .text = text, .arguments = arguments};
    printer.faulted = !machine_read_string(reader, format, MAX_FIELD, &pattern);
    text->failed |= pattern.failed;
    for (printer.next = pattern.bytes ? pattern.bytes : ""; *printer.next && !printer.faulted;) {
        size_t plain = strcspn(printer.next, "%");
        text_append(text, printer.next, plain);
        printer.next += plain;
        if (*printer.next)
            put_conversion(&printer);
    }
    text_release(&pattern);
    *count = printer.count;
    return !printer.faulted;
}
