# Prints the cap that this container has reached, if any. It reads cgroups v1 and v2.
cd /sys/fs/cgroup || exit 0
if grep -qs '^oom_kill [1-9]' memory.events memory/memory.oom_control; then
    echo memory
elif grep -qs '^max [1-9]' pids.events pids/pids.events; then
    echo processes
fi
