/* CSV and its kin, in any encoding. */
#include "data/table.h"
#include "fuzz/fuzz.h"
#include "ptx/ptx.h"

#include <string.h>

static void check_table(const struct table *table, size_t size)
{
    volatile double sum = 0;
    REQUIRE(!table->names[table->columns] && table->rows <= size);
    for (size_t column = 0; column < table->columns; column++) {
        for (size_t other = 0; other < column && other < 50; other++)
            REQUIRE(strcmp(table->names[column], table->names[other]) != 0);
        if (table->flaws[column].message)
            REQUIRE(*table->flaws[column].message && table->flaws[column].line);
        for (size_t row = 0; row < table->rows; row++)
            sum += table->values[row * table->columns + column];
    }
    (void)sum;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct text text = {0};
    struct table table = {0};
    struct diagnostic diagnostic;
    text_put(&text, "");
    if (!ptx_normalize(data, size, &text, &diagnostic) && !table_from_text(&table, text.bytes, text.size, &diagnostic))
        check_table(&table, size);
    table_release(&table);
    text_release(&text);
    return 0;
}
