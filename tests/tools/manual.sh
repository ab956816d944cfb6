#!/usr/bin/env bash
# manual.sh PROGRAM PAGE. The page formats with no warning, and shows every word of each command's help, in order.
set -euo pipefail
program=$1 page=$2

command -v groff >/dev/null || { echo "skipped for want of groff" && exit 77; }
warnings=$(groff -man -ww -z "$page" 2>&1)
[[ -z $warnings ]] || { echo "$warnings" && exit 1; }
shown=$(groff -man -Tascii -P-cbou "$page" | tr -s ' \n' ' ')

commands=$("$program" --help | sed -n '/^Commands:/,/^$/p' | awk '/^  / { print $1 }')
[[ $commands == run$'\n'* ]] || { echo "the commands could not be read" && exit 1; }
for command in $commands; do
    help=$("$program" "$command" --help | sed '1d; /^Options:$/d' | tr -s ' \n' ' ')
    [[ $shown == *"gemmlet $command$help"* ]] || { echo "the page lacks: gemmlet $command$help" && exit 1; }
done
[[ $shown == *"$("$program" --version)"* ]] || { echo "the page lacks the version" && exit 1; }
