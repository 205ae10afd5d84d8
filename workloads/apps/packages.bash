# Usage: packages.bash SEED. Parses generated package records, and prints them in dependency order.
state=$1
declare -A needs version installed

draw() { ((state = (state * 1103515245 + 12345) % 2147483648, drawn = (state >> 8) % $1)); }

parse() {
    local name=${1%% *} field
    for field in ${1#* }; do
        case $field in
        version=*) version[$name]=${field#*=} ;;
        needs=*) field=${field#*=} && needs[$name]=${field//,/ } ;;
        esac
    done
}

install() {
    [[ ${installed[$1]} ]] && return
    installed[$1]=yes
    local other
    for other in ${needs[$1]}; do install "$other"; done
    order+=("${1^^}-${version[$1]//./_}")
}

for ((i = 1; i <= 1500; i++)); do
    list=()
    for _ in 1 2 3; do draw "$i" && list+=("lib$drawn"); done
    printf -v joined '%s,' "${list[@]}"
    parse "lib$i version=$((i % 7)).$((state % 20)) needs=${joined%,}"
done
for ((i = 1500; i > 0; i--)); do install "lib$i"; done
echo "${order[*]}"
