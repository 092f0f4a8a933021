# shellcheck shell=bash
# Usage: expect_status STATUS COMMAND... What the command prints is left in the file "output".
expect_status() {
    local status=0
    "${@:2}" >output 2>&1 || status=$?
    [[ $status == "$1" ]] || { cat output; echo "exit $status, not $1, from: ${*:2}"; exit 1; }
}
