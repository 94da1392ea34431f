/* What the watchdog takes for a driver call that hangs. */
#include "unit.h"

#include <pthread.h>

#include "base/clock.h"
#include "observe/watchdog.h"

/* As librdmacm does, if memory runs out while it starts. */
static void deadlock(void *argument)
{
    watchdog_enter("mlx5_0", "rdma_resolve_addr");
    for (int i = 0; i < 2; i++)
        pthread_mutex_lock(argument);
}

TEST(a_wait_for_a_lock_of_our_own_is_no_fault_of_the_adapter)
{
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct watchdog watchdog = {.dir = -1};
    assert_int_equal(watchdog_run(&watchdog, WORK_PEERS, deadlock, &lock, clock_now() + SECOND),
                     WORK_LATE);
    assert_null(watchdog_settle(&watchdog, 0, false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_for_a_lock_of_our_own_is_no_fault_of_the_adapter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
