# Re-executes the calling script in private network, UTS, mount and PID namespaces. Its daemons are
# unreachable from outside and exit with it. Requires root.
# shellcheck shell=bash

if (($$ != 1)); then
    exec unshare --net --uts --pid --fork --kill-child --mount-proc "$0" "$@"
fi
PATH=$PATH:/usr/sbin
ip link set lo up
