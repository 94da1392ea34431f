#!/bin/sh
# Brings a lab guest to the state in which every test starts, after a boot or after a test.
# Usage: reset.sh NUMBER STAGE [SESSION...]
# STAGE is a tree to copy over the root. The processes of each SESSION are spared.
set -eu
number=$1 stage=$2
shift 2
read -r _ _ _ _ _ own_session _ </proc/$$/stat
spared=" 0 $own_session $* "

# Succeeds if there was any process to kill.
kill_strays() {
    found=1
    for stat in /proc/[0-9]*/stat; do
        { read -r line <"$stat"; } 2>/dev/null || continue
        # shellcheck disable=SC2086
        set -- ${line##*) }
        case $spared in *" $4 "*) continue ;; esac
        kill -KILL "${line%% *}" 2>/dev/null && found=0
    done
    return $found
}

remove_devices() {
    for device in /sys/class/infiniband/*; do
        [ ! -e "$device" ] || echo "link delete ${device##*/}"
    done | rdma -b -
    for device in /sys/class/net/*/; do
        device=${device%/}
        case ${device##*/} in
        lo | eth[012]) ;;
        *) [ ! -e "$device" ] || ip link delete "${device##*/}" ;;
        esac
    done
}

rail_commands() {
    echo "link set eth$1 down"
    echo "address flush dev eth$1"
    echo "link set eth$1 mtu 9000 up"
    echo "address add 10.1$1.0.$number/24 dev eth$1"
}

while kill_strays; do sleep 0.02; done
remove_devices
for conf in /proc/sys/net/ipv6/conf/*; do echo 0 >"$conf/accept_dad"; done
ip -batch - <<END
link set lo up
$(rail_commands 0)
$(rail_commands 1)
link set eth2 up
address replace 10.77.0.$number/24 dev eth2
route replace default via 10.77.0.254
END
rdma -b - <<END
link add rxe0 type rxe netdev eth0
link add rxe1 type rxe netdev eth1
END
chmod 666 /dev/infiniband/uverbs* /dev/infiniband/rdma_cm

rm -rf /var/lib/railcheck /run/railcheck /etc/railcheck /tmp/*
cp -R --remove-destination "$stage/." /
