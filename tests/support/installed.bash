# shellcheck shell=bash
# Checks that apply to every installation: cmake --install, tarball, deb and rpm.

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# Runs a command as an unprivileged user, in a temporary directory, with an empty environment.
run_unprivileged() {
    local home status=0 drop_privileges=()
    home=$(mktemp -d)
    if ((EUID == 0)); then
        chown nobody "$home"
        drop_privileges=(setpriv --reuid nobody --regid nogroup --clear-groups)
    fi
    (cd "$home" && "${drop_privileges[@]}" env -i PATH= "$@") || status=$?
    rm -rf "$home"
    return "$status"
}

# check_installation PREFIX CONFIGURED_PREFIX: the files in deploy/ must name CONFIGURED_PREFIX.
check_installation() {
    local prefix=$1 configured_prefix=$2 file text
    for file in man/man1/linkmeter.1* bash-completion/completions/linkmeter \
        doc/linkmeter/docs/running.md linkmeter/deploy/slurm/linkmeter-epilog.sh; do
        compgen -G "$prefix/share/$file" >/dev/null || fail "$prefix lacks share/$file"
    done
    [[ -x $prefix/share/linkmeter/deploy/slurm/linkmeter-epilog.sh ]] ||
        fail "the epilog is not executable"
    grep -q "^ExecStart=$configured_prefix/bin/linkmeter " "$prefix/share/linkmeter/deploy/systemd/linkmeter.service" ||
        fail "the systemd unit does not name $configured_prefix/bin/linkmeter"
    grep -q "^export PATH=.*$configured_prefix/bin" "$prefix/share/linkmeter/deploy/slurm/linkmeter-common.sh" ||
        fail "the Slurm scripts do not look in $configured_prefix/bin"
    grep -q '^export PATH=.*/usr/local/bin' "$prefix/share/linkmeter/deploy/slurm/linkmeter-common.sh" ||
        fail "the Slurm scripts would not find a Slurm in /usr/local"
    cmp {.,"$prefix/share/linkmeter"}/deploy/apptainer/linkmeter.def ||
        fail "the Apptainer recipe was changed"
    if readelf --dynamic "$prefix"/lib/linkmeter/* | grep -E 'R(UN)?PATH' | grep -F "$PWD"; then
        fail "a library's RPATH contains the source directory"
    fi

    run_unprivileged "$prefix/bin/linkmeter" --version
    text=$(run_unprivileged "$prefix/bin/linkmeter" run --profile quick --probe host_memory --format json)
    [[ $text == *'"status":"measured"'* ]] || fail "$prefix/bin/linkmeter measured nothing"
}
