# Names the cap that this container has run into, if any. Both layouts of cgroups count them.
cd /sys/fs/cgroup || exit 0
if grep -qs '^oom_kill [1-9]' memory.events memory/memory.oom_control; then
    echo memory
elif grep -qs '^max [1-9]' pids.events pids/pids.events; then
    echo processes
fi
