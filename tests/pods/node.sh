#!/bin/sh
# The first process of the test's node. Outside fresh namespaces, a kubelet rewrites the machine's sysctls and cgroups.
set -eu
folder=$1 address=$2 controllers=$3
if [ $$ != 1 ] || [ "$(xargs </proc/self/uid_map)" != "0 200000 65536" ]; then
    echo "Refusing to run outside the namespaces that tests/pods/sandbox.py makes." >&2
    exit 2
fi

ip link set lo up
ip address add "$address/32" dev lo
ip route add default dev lo src "$address"
echo 1 >/proc/sys/net/ipv4/ip_forward
mount --make-rshared /
for path in /run /var/lib /var/log /var/tmp /opt; do mount -t tmpfs tmpfs $path; done
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
for controller in $controllers; do
    mkdir "/sys/fs/cgroup/$controller"
    mount -t cgroup -o "ro,$controller" cgroup "/sys/fs/cgroup/$controller"
done
cd "$folder"
touch network-is-up

while [ ! -e control-plane-is-up ]; do sleep 0.2; done
containerd --config containerd.toml >containerd.log 2>&1 &
# The kubelet exits if it finds no runtime.
while [ ! -S /run/containerd/containerd.sock ]; do sleep 0.2; done
./kube-proxy --config kube-proxy.yaml >kube-proxy.log 2>&1 &
./kubelet --config kubelet.yaml --kubeconfig kubeconfig --hostname-override "$address" --node-ip "$address" \
    --root-dir "$folder/kubelet-data" >kubelet.log 2>&1 &
wait
