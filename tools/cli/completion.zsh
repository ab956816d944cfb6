#compdef gemmlet
# zsh's completion for gemmlet. The commands, options and devices come from the program itself.
local program=${~words[1]} line name value action
local -a specs match mbegin mend
local -A values=(
    --type 'f16 bf16 tf32 split f32 f64 i8 e4m3 e5m2 cf32 ctf32 csplit cf64 e4m3xe5m2 e5m2xe4m3 f32xf16 f32xbf16 f16xf32 bf16xf32'
    --out-type 'f16 bf16 f32 f64 i32 cf32 cf64'
    --layout 'nn nt tn tt'
    --data 'normal relu gelu softmax gradient silu gaussian specks minute'
    --pointers 'any aligned'
)

if ((CURRENT == 2)); then
    specs=(${(f)"$($program --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\)  */\1:/p')"})
    specs+=('--help:List the commands.' '--version:Print the version.')
    _describe command specs
    return
fi

_gemmlet_devices() {
    compadd "$@" - $($program devices 2>/dev/null | awk 'NR > 1 { if (!NF) exit; print $1 }')
}

for line in ${(f)"$($program $words[2] --help 2>/dev/null)"}; do
    [[ $line =~ '^  (-[^ ]+) ([^ ]*) *(.*)' ]] || continue
    name=$match[1] value=$match[2]
    case $name:$value in
    *:) specs+=("${name}[$match[3]]") && continue ;;
    *:FILE*) action=_files ;;
    --device:*) action=_gemmlet_devices ;;
    *) action=${values[$name]:+($values[$name])} ;;
    esac
    specs+=("$name${${(M)name:#--*}:+=}[$match[3]]:$value:$action")
done
shift words
((CURRENT--))
_arguments : $specs
