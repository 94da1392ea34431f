/* Records of the kernel log: whose they are, and which are fatal. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "observe/kernel_log.h"

#define TAGS "\n SUBSYSTEM=pci\n DEVICE=+pci:0000:11:00.0\n"

static char seen[1024];

static void note(void *context, const char *pci, const char *message)
{
    text_append(context, sizeof(seen), "[%s %s]", pci, message);
}

static uint64_t read_until(const char *text, uint64_t cursor, msec deadline)
{
    char path[64];
    int fd = memfd_create("kmsg", 0);
    assert_int_equal(file_write_all(fd, text, strlen(text)), 0);
    TEXT_FORMAT(path, "/proc/self/fd/%d", fd);
    *seen = '\0';
    cursor = kernel_log_read(path, cursor, deadline, note, seen);
    close(fd);
    return cursor;
}

static uint64_t read_log(const char *text, uint64_t cursor)
{
    return read_until(text, cursor, clock_now() + HOUR);
}

static void each_record_is_read_once(void **state)
{
    (void)state;
    const char *log = "3,7,100,-;one" TAGS "4,8,200,-,caller=T1;two; more" TAGS "6,9,300,-;three\n";
    assert_int_equal(read_log(log, 0), 10);
    assert_string_equal(seen, "[0000:11:00.0 one][0000:11:00.0 two; more]");
    assert_int_equal(read_log(log, 8), 10);
    assert_string_equal(seen, "[0000:11:00.0 two; more]");
    assert_int_equal(read_log(log, 10), 10);
    assert_string_equal(seen, "");
}

static void what_a_user_can_write_is_passed_over(void **state)
{
    (void)state;
    static const char *const logs[] = {
        "11,1,1,-;mlx5_core 0000:11:00.0: text" TAGS,
        "6,1,1,-;mlx5_core 0000:11:00.0: text[99]: segfault at 0\n",
        "6,1,1,-;text\\x0a DEVICE=+pci:0000:11:00.0\n",
        "6,1,1,-;text\n SUBSYSTEM=usb\n DEVICE=+usb:0000:11:00.0\n",
        "6,1,1,-;text\n11,2,1,-;user" TAGS,
        "rubbish" TAGS,
        "3,1" TAGS,
    };
    for (size_t i = 0; i < COUNT_OF(logs); i++) {
        read_log(logs[i], 0);
        assert_string_equal(seen, "");
    }
}

static void what_was_not_read_is_left_for_the_next_look(void **state)
{
    (void)state;
    assert_int_equal(read_until("3,7,100,-;one" TAGS, 5, 0), 5);
    assert_int_equal(kernel_log_read("/nonexistent", 5, clock_now() + HOUR, note, seen), 5);
}

static void only_lasting_failures_are_fatal(void **state)
{
    (void)state;
    assert_string_equal(kernel_log_fatal("mlx5_core 0000:11:00.0: poll_health:852:(pid 0): "
                                         "device's health compromised - reached miss count"),
                        "device's health compromised - reached miss count");
    static const char *const harmless[] = {
        "Port module event: module 0, Cable unplugged",
        "Detected insufficient power on the PCIe slot (27W).",
        "ACCESS_REG(0x805) op_mod(0x1) failed, status bad operation(0x2)",
        "CREATE_MKEY(0x200) recovered after timeout",
        "TX timeout detected",
        "health recovery succeeded",
    };
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        assert_null(kernel_log_fatal(harmless[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_record_is_read_once),
        cmocka_unit_test(what_a_user_can_write_is_passed_over),
        cmocka_unit_test(what_was_not_read_is_left_for_the_next_look),
        cmocka_unit_test(only_lasting_failures_are_fatal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
