#!/bin/busybox sh
# shellcheck shell=dash
# A lab guest's /init: the host's root, read-only under a tmpfs, then the agent.
# SHARED and MODULES come from the kernel's command line.
set -e
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root
/bin/busybox --install -s /bin
mkdir /proc /host /upper /new
mount -t proc proc /proc
# shellcheck source=/dev/null
. /modules.sh

nine_p=trans=virtio,version=9p2000.L,msize=262144
mount -t 9p -o $nine_p,ro,cache=loose root /host
mount -t tmpfs -o mode=755 upper /upper
mkdir /upper/data /upper/work
mount -t overlay -o lowerdir=/host,upperdir=/upper/data,workdir=/upper/work root /new

cd /new
mount -t proc proc proc
mount -t sysfs sysfs sys
mount -t devtmpfs dev dev
mount -t tmpfs -o mode=755 run run
mount -t tmpfs tmp tmp
mount -t tmpfs -o mode=755 cgroup sys/fs/cgroup
mkdir -p dev/pts dev/shm "./$SHARED" sys/fs/cgroup/freezer sys/fs/cgroup/unified usr/lib/modules
mount -t devpts -o ptmxmode=666 pts dev/pts
mount -t tmpfs shm dev/shm
mount -t cgroup -o freezer freezer sys/fs/cgroup/freezer
mount -t cgroup2 cgroup2 sys/fs/cgroup/unified
mount -t 9p -o $nine_p shared "./$SHARED"
mount --bind "/host/$MODULES" usr/lib/modules
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr
cp /agent run/agent

# shellcheck disable=SC3045
ulimit -l unlimited
until port=$(ls dev/vport*p1 2>/dev/null); do sleep 0.05; done
exec switch_root /new /run/agent "/$port" <dev/null
