# shellcheck shell=bash
# bash's completion for gemmlet. The commands, options and devices come from the program itself.

# _gemmlet_values PROGRAM OPTION
_gemmlet_values() {
    case $2 in
    --device) "$1" devices | awk 'NR > 1 { if (!NF) exit; print $1 }' ;;
    --type) echo f16 bf16 tf32 split f32 f64 i8 e4m3 e5m2 cf32 ctf32 csplit cf64 \
        e4m3xe5m2 e5m2xe4m3 f32xf16 f32xbf16 f16xf32 bf16xf32 ;;
    --out-type) echo f16 bf16 f32 f64 i32 cf32 cf64 ;;
    --layout) echo nn nt tn tt ;;
    --data) echo normal relu gelu softmax gradient silu gaussian specks minute ;;
    --pointers) echo any aligned ;;
    esac
}

# bash gives the program, and the end of the current word: what follows its last : or =.
_gemmlet() {
    local program=${1/#\~\//$HOME/} tail=$2 line=${COMP_LINE:0:COMP_POINT} words
    read -ra words <<<"$line"
    [[ $line != *[[:space:]] ]] || words+=("")
    local word=${words[-1]} option=${words[-2]} choices
    if [[ $word == -*=* ]]; then
        option=${word%%=*} word=${word#*=}
    fi

    if ((${#words[@]} == 2)); then
        choices="$("$program" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p') --help --version"
    else
        local help value
        help=$("$program" "${words[1]}" --help 2>/dev/null | grep '^  -')
        value=$(awk -F '[ ]' -v option="$option" '$3 == option { print $4 }' <<<"$help")
        case $value in
        "") choices=$(awk '{ print $1 }' <<<"$help") ;;
        FILE*)
            compopt -o default 2>/dev/null
            choices=""
            ;;
        *) choices=$(_gemmlet_values "$program" "$option" 2>/dev/null) ;;
        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
    COMPREPLY=("${COMPREPLY[@]#"${word%"$tail"}"}")
}

complete -F _gemmlet gemmlet
