#!/usr/bin/env bash
# needs: qemu-system-x86 busybox-static cpio
# Boots a VM with four NUMA nodes and no network, which runs tests/guest/init.sh. NUMA placement in
# the VM is real; timings are not.
#
#   node  socket  CPUs  memory  mock GPU
#   0     0       0-3   yes     gpu1
#   1     1       4-5   yes     gpu0
#   2     1       6-7   none    gpu2
#   3     none    none  yes
#
# Each core has two threads. The mock GPUs are QEMU's ATI display adapters, which appear on the PCI
# bus as AMD GPUs.
set -euo pipefail

bin=$1
build=$(dirname "$bin")
kernel=$build/guest-kernel
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT

# Unpack the kernel package, because installing it would change how this machine boots.
fetch_kernel() (
    cd "$work_directory"
    download_kernel() {
        apt-get download --quiet "$(apt-cache depends linux-image-cloud-amd64 |
            sed -n 's/^ *Depends: //p')"
    }
    download_kernel || { apt-get update --quiet && download_kernel; }
    dpkg-deb --fsys-tarfile linux-image-*.deb | tar -xO --wildcards './boot/vmlinuz-*' >kernel
    mv kernel "$kernel"
)

add_program() {
    install -D "$1" "$work_directory/root/bin/$(basename "$1")"
    ldd "$1" | grep -o '/[^ ]*' | while read -r library; do
        install -D "$library" "$work_directory/root$library"
    done
}

[[ -s $kernel ]] || fetch_kernel
scripts/in-env.sh cmake --build "$build" --target guest_tests
add_program "$bin/linkmeter"
add_program "$build/tests/guest_tests"
install /bin/busybox "$work_directory/root/bin"
install tests/guest/init.sh "$work_directory/root/init"
(cd "$work_directory/root" && find . | cpio --quiet -o -H newc) >"$work_directory/initramfs"

machine=(-machine q35 -accel 'tcg,thread=single' -cpu Nehalem -smp '8,sockets=2,cores=2,threads=2' -m 768M)
for node in 0 1 3; do
    machine+=(-object "memory-backend-ram,id=ram$node,size=256M")
done
machine+=(-numa 'node,nodeid=0,cpus=0-3,memdev=ram0' -numa 'node,nodeid=1,cpus=4-5,memdev=ram1'
    -numa 'node,nodeid=2,cpus=6-7' -numa 'node,nodeid=3,memdev=ram3')
bus=0
for node in 1 0 2; do
    bus=$((bus + 32))
    machine+=(-device "pxb-pcie,id=root$bus,bus=pcie.0,bus_nr=$bus,numa_node=$node"
        -device "pcie-root-port,id=port$bus,bus=root$bus,chassis=$bus"
        -device "ati-vga,bus=port$bus,romfile=")
done

timeout --foreground 180 qemu-system-x86_64 "${machine[@]}" -nodefaults -nic none -display none -no-reboot \
    -serial stdio -kernel "$kernel" -initrd "$work_directory/initramfs" \
    -append 'console=ttyS0 quiet panic=-1' | tee "$work_directory/console"
grep -q '^guest: passed' "$work_directory/console"
