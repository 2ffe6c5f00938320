/* The disk cache: damage, its bound, and many processes at once. */
#include "native/cache.h"
#include "runtime/fixture.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { ENTRY_BYTES = 10000 };

static struct cache cache_of(uint64_t limit)
{
    struct cache cache;
    cache_locate(&cache, NULL, limit);
    return cache;
}

static struct digest key(int number)
{
    return (struct digest){.low = (uint64_t)number};
}

static const char *entry_path(int number, const char *ending)
{
    char name[PATH_MAX];
    path_format(name, "cache/%032x.entry%s", number, ending);
    return path_of(name);
}

static int store(const struct cache *cache, int number)
{
    char contents[ENTRY_BYTES];
    memset(contents, number, sizeof contents);
    return cache_store(cache, key(number), contents, sizeof contents);
}

enum outcome { MISS, HIT, WRONG };

static enum outcome fetch(const struct cache *cache, int number)
{
    struct text contents = {0};
    if (!cache_fetch(cache, key(number), &contents))
        return contents.bytes ? WRONG : MISS;
    bool right = contents.size == ENTRY_BYTES;
    for (size_t i = 0; i < contents.size; i++)
        right &= contents.bytes[i] == number;
    text_release(&contents);
    return right ? HIT : WRONG;
}

static void set_age(const char *path, int seconds)
{
    struct timespec then = {.tv_sec = time(NULL) - seconds};
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){then, then}, 0), 0);
}

static void damage_is_a_miss_and_is_mended(void **state)
{
    (void)state;
    struct cache cache = cache_of(0);
    assert_int_equal(fetch(&cache, 1), MISS);
    assert_int_equal(store(&cache, 1), 0);
    off_t size = (off_t)cache_bytes_used(&cache);
    /* The contents, and then every byte that describes them, the format's version among them. */
    for (off_t place = ENTRY_BYTES - 1; place < size; place++) {
        int file = open(entry_path(1, ""), O_RDWR);
        char byte;
        assert_int_equal(pread(file, &byte, 1, place), 1);
        byte ^= 2;
        assert_int_equal(pwrite(file, &byte, 1, place), 1);
        close(file);
        assert_int_equal(fetch(&cache, 1), MISS);
        store(&cache, 1);
        assert_int_equal(fetch(&cache, 1), HIT);
    }
    assert_int_equal(link(entry_path(1, ""), entry_path(2, "")), 0);
    assert_int_equal(fetch(&cache, 2), MISS);
    off_t lengths[] = {size + 1, size - 1, 10, 0};
    for (int i = 0; i < 4; i++) {
        assert_int_equal(truncate(entry_path(1, ""), lengths[i]), 0);
        assert_int_equal(fetch(&cache, 1), MISS);
    }
}

static void what_was_used_longest_ago_goes_first(void **state)
{
    (void)state;
    struct cache cache = cache_of(ENTRY_BYTES * 7 / 2);
    for (int number = 1; number <= 3; number++) {
        store(&cache, number);
        set_age(entry_path(number, ""), 100 - number);
    }
    assert_int_equal(fetch(&cache, 1), HIT);
    store(&cache, 4);
    assert_int_equal(fetch(&cache, 2), MISS);
    assert_true(fetch(&cache, 1) == HIT && fetch(&cache, 3) == HIT && fetch(&cache, 4) == HIT);

    cache.limit_bytes = ENTRY_BYTES / 2;
    assert_int_not_equal(store(&cache, 5), 0);
    assert_int_equal(count_files("cache", ".entry"), 3);
}

static void only_our_own_leftovers_are_removed(void **state)
{
    (void)state;
    struct cache cache = cache_of(ENTRY_BYTES * 3 / 2);
    store(&cache, 1);
    const char *theirs = "cache/0123456789abcdef0123456789abcdef.txt";
    put_file(theirs, "mine");
    set_age(path_of(theirs), 100000);
    file_write(entry_path(2, ".oldold"), "", 0);
    set_age(entry_path(2, ".oldold"), 100000);
    file_write(entry_path(2, ".newnew"), "", 0);
    store(&cache, 3);
    assert_true(exists(theirs));
    assert_int_equal(count_files("cache", ".oldold"), 0);
    assert_int_equal(count_files("cache", ".newnew"), 1);
}

static int store_and_fetch_many(const struct cache *cache, int seed)
{
    int hits = 0;
    for (int round = 0; round < 200; round++) {
        int number = 1 + (round * seed) % 7;
        enum outcome outcome = store(cache, number) ? WRONG : fetch(cache, round % 2 ? number : 1 + round % 7);
        if (outcome == WRONG)
            return 1;
        hits += outcome == HIT;
    }
    return hits == 0;
}

static void writers_may_race(void **state)
{
    (void)state;
    struct cache cache = cache_of(ENTRY_BYTES * 9 / 2);
    for (int seed = 1; seed <= 4; seed++)
        if (fork() == 0)
            _exit(store_and_fetch_many(&cache, seed));
    for (int i = 0; i < 4; i++) {
        int status = -1;
        wait(&status);
        assert_int_equal(status, 0);
    }
    assert_in_range(cache_bytes_used(&cache), 1, cache.limit_bytes);
    assert_int_equal(count_files("cache", ""), count_files("cache", ".entry"));
}

static void the_directory_follows_the_environment(void **state)
{
    (void)state;
    struct cache cache;
    cache_locate(&cache, "/chosen", 0);
    assert_string_equal(cache.directory, "/chosen");
    unsetenv("PTXLAB_CACHE_DIR");
    setenv("XDG_CACHE_HOME", "/xdg", 1);
    assert_string_equal(cache_of(0).directory, "/xdg/ptxlab");
    setenv("XDG_CACHE_HOME", "relative/and/so/ignored", 1);
    setenv("HOME", path_of("new/home"), 1);
    cache = cache_of(0);
    assert_true(cache_is_writable(&cache));
    assert_int_equal(store(&cache, 1), 0);
    assert_int_equal(count_files("new/home/.cache/ptxlab", ".entry"), 1);
    unsetenv("HOME");
    cache = cache_of(0);
    assert_false(cache_is_on(&cache));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(damage_is_a_miss_and_is_mended),        TEST(what_was_used_longest_ago_goes_first),
        TEST(only_our_own_leftovers_are_removed),    TEST(writers_may_race),
        TEST(the_directory_follows_the_environment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
