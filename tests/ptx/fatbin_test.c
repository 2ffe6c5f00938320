/* nvcc's fatbins give back the PTX that went in, however they are compressed, and damaged ones are refused. */
#include "helpers.h"

#include "cubin/elf.h"
#include "cubin/fatbin.h"

static ptxl_status unpack_all(const void *bytes, size_t size, unsigned *kernels, unsigned *cubins,
                              enum fatbin_compression *compression)
{
    fatbin_entries entries = {0};
    struct diagnostic diagnostic;
    ptxl_status status = fatbin_list(bytes, size, &entries, &diagnostic);
    for (uint32_t i = 0; i < entries.count && !status; i++) {
        char *contents;
        size_t length;
        struct elf elf;
        struct elf_section section;
        if ((status = fatbin_unpack(&entries.items[i], &contents, &length, &diagnostic)))
            break;
        if (entries.items[i].kind == FATBIN_PTX) {
            *kernels += strstr(contents, ".entry scopes") && entries.items[i].sm == 90;
            *compression = entries.items[i].compression;
        } else if (!(status = elf_open(contents, length, &elf, &diagnostic))) {
            *cubins += elf_find_section(&elf, ".text.scopes", &section);
        }
        free(contents);
    }
    free(entries.items);
    return status;
}

static void each_compression(void **state)
{
    (void)state;
    static const char *const modes[] = {[FATBIN_PLAIN] = "-compress-mode=none",
                                        [FATBIN_LZ4] = "-compress-mode=speed",
                                        [FATBIN_ZSTD] = "-compress-mode=size"};
    struct text source = read_text(HANDWRITTEN_SAMPLE);
    for (size_t mode = 0; mode < COUNT_OF(modes); mode++) {
        struct text fatbin = {0};
        run_on_text(WORDS(NVCC, "-arch=sm_90", "-fatbin", modes[mode]), "ptx", source.bytes, &fatbin, NULL);
        unsigned kernels = 0, cubins = 0;
        enum fatbin_compression compression = FATBIN_PLAIN;
        assert_int_equal(unpack_all(fatbin.bytes, fatbin.size, &kernels, &cubins, &compression), PTXL_OK);
        assert_true(kernels == 1 && cubins == 1);
        assert_int_equal(compression, mode);
        unsigned refused = 0;
        for (size_t at = 1; at < fatbin.size; at += at < 200 ? 1 : 13) {
            assert_int_equal(unpack_all(fatbin.bytes, at, &kernels, &cubins, &compression), PTXL_ERROR_INPUT);
            fatbin.bytes[at] ^= 0x40;
            refused += unpack_all(fatbin.bytes, fatbin.size, &kernels, &cubins, &compression) != PTXL_OK;
            fatbin.bytes[at] ^= 0x40;
        }
        assert_true(refused > 10);
        text_release(&fatbin);
    }
    text_release(&source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_compression)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
