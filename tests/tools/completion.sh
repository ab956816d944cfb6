#!/usr/bin/env bash
# completion.sh SHELL PROGRAM SCRIPT. Types at a real shell, which zsh's zpty gives a terminal, and checks what
# it offers against the program.
set -euo pipefail
shell=$1 program=$2 script=$3
command -v zsh >/dev/null || { echo "skipped for want of zsh" && exit 77; }

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir bin
ln -s "$program" bin/gemmlet
cp "$script" bin/_gemmlet
touch calls.csv
export PATH=$work/bin:$PATH HOME=$work TERM=dumb OPENBLAS_NUM_THREADS=1

# In both, Tab puts every match on the line, and Enter appends the line to a file.
if [[ $shell == bash ]]; then
    start="bash --noprofile --rcfile start -i"
    cat >start <<'END'
source bin/_gemmlet
bind 'TAB: insert-completions'
bind '"\C-m": "\C-aecho \C-e >>lines\C-j"'
echo >ready
END
else
    start="zsh --no-globalrcs -i"
    cat >.zshrc <<'END'
fpath=(~/bin $fpath)
autoload -U compinit && compinit -u -D
zle -C all complete-word _generic
zstyle ':completion:all:*' completer _all_matches _complete
zstyle ':completion:all:*' insert true
bindkey -e '^I' all
bindkey -s '^M' '^Aecho ^E >>lines^J'
echo >ready
END
fi

typed=() wanted=()

# expect TEXT WORD... Tab after "gemmlet TEXT" replaces its last word by these, in any order.
expect() {
    typed+=("gemmlet $1")
    local before=" $1"
    wanted+=("gemmlet${before% *} ${*:2}")
}

mapfile -t commands < <(gemmlet --help | sed -n '/^Commands:/,/^$/p' | awk '/^  / { print $1 }')
expect "tu" tune
expect "--v" --version
for command in "${commands[@]}"; do
    expect "${command%?}" "$command"
    mapfile -t options < <(gemmlet "$command" --help | grep -oE '^  -[-a-z]+')
    expect "$command -" "${options[@]}"
done
expect "run --json --con" --config --conjugate
expect "run --seed " ""
expect "tune --shapes ca" calls.csv
expect "run --device emu:sm_7" emu:sm_75
expect "run --device=emu:gfx90a" --device=emu:gfx90a
expect "run --layout=tn" --layout=tn
expect "run --pointers al" aligned
expect "run --layout t" tn tt
listed=${#typed[@]}
for option in --type --out-type --layout --pointers --data; do
    typed+=("gemmlet run $option ")
done

# shellcheck disable=SC2016 # zsh expands these
timeout 120 zsh -f -c '
    zmodload zsh/zpty
    zpty -b user $1
    drain() { while zpty -r user >/dev/null; do :; done; sleep 0.02 }
    until [[ -e ready ]]; do drain; done
    : >lines
    for text in ${@:2}; do
        zpty -w -n user "$text"$'\''\t\r'\''
        ((++sent))
        until (($(wc -l <lines) == sent)); do drain; done
    done
    zpty -d user' zsh "$start" "${typed[@]}"
mapfile -t lines <lines

sorted() {
    tr -s ' ' '\n' <<<"$1" | sed 's/=$//' | sort
}

for i in "${!wanted[@]}"; do
    diff <(sorted "${wanted[i]}") <(sorted "${lines[i]}") || { echo "after \"${typed[i]}\": ${lines[i]}" && exit 1; }
done

# The script lists these values itself, so the program must take each.
for line in "${lines[@]:listed}"; do
    read -r _ command option values <<<"$line"
    [[ $values == *" "* ]] || { echo "too few values: $line" && exit 1; }
    for value in $values; do
        gemmlet "$command" "$option" "$value" --help >/dev/null
    done
done
