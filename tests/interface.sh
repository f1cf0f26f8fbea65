#!/usr/bin/env bash
# interface.sh BUILD [--accept]: each header compiles alone, only kiln_ names are exported, and no program that was
# built against a release breaks. cmake/kiln.abi has a line for each fact that such programs rely on, and none may
# cease to hold. --accept writes it anew.
set -euo pipefail
library=$(realpath "$1"/lib*/libkiln.so)
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export LC_ALL=C

fail() {
    echo "$1" >&2
    exit 1
}

# The facts that the headers under $1 state. A struct may grow if the caller states its size or the library owns it.
describe_headers() {
    clang -I"$1" -fsyntax-only -fno-color-diagnostics -Xclang -ast-dump -Xclang -ast-dump-filter=kiln_ "$1/kiln/kiln.h" |
        awk -F"'" -v growing='_(desc|info|result|finding|candidate|operand|cache_entry)$' '
            function end_constant() { if (constant) print "enum " owner ": " constant " = " value; constant = "" }
            { name = words[split($1, words, " ")] }
            /^FunctionDecl/ { print "function " name ": " $2 }
            /^TypedefDecl/ && $2 !~ "^(struct|enum) " name "$" { print "typedef " name ": " $2 }
            /^EnumDecl/ { owner = name; value = -1 }
            /^..EnumConstantDecl/ { end_constant(); constant = name; value++ }
            /value: Int/ { value = name }
            /^RecordDecl.* definition$/ { owner = words[split($1, words, " ") - 1]; fields = 0; in_struct = 1 }
            /^..(FieldDecl|[A-Za-z]*Attr)/ && in_struct { printf "struct %s %02d: %s %s\n", owner, ++fields, $2, name }
            /^$/ { end_constant(); if (in_struct && owner !~ growing) print "struct " owner " ends after " fields; in_struct = 0 }'
}

describe() {
    {
        objdump -p "$library" | awk '$1 == "SONAME" { print "soname " $2 }'
        # A function that the library lacks gets no line.
        describe_headers "$1" | awk '
            NR == FNR { split($1, parts, "@@"); version[parts[1] ":"] = parts[2]; next }
            $1 != "function" { print }
            $1 == "function" && $2 in version { print $0 " @" version[$2] }' <(nm -D --defined-only -j "$library") -
    } | sort
}

# Prints what the ABI of the headers under $1 has lost since the baseline $2.
lost() {
    describe "$1" | comm -13 - "$2"
}

# expect keeps|breaks HEADER SED_SCRIPT
expect() {
    local verdict=keeps
    cp -rT include "$work/edited"
    sed -i "$3" "$work/edited/kiln/$2"
    ! cmp -s {include,"$work/edited"}/kiln/"$2" || fail "This edit no longer changes $2: $3"
    lost "$work/edited" "$work/today" >"$work/lost"
    [[ ! -s $work/lost ]] || verdict=breaks
    [[ $verdict == "$1" ]] || fail "The comparison finds that this edit $verdict the ABI: $3"
}

strict=(-Iinclude -Wall -Wextra -Wconversion -pedantic -Werror -fsyntax-only)
for compiler in gcc clang; do
    "$compiler" "${strict[@]}" -x c -std=c99 include/kiln/*.h
    "$compiler" "${strict[@]}" -x c -std=c11 include/kiln/*.h
    "$compiler" "${strict[@]}" -x c++ -std=c++17 include/kiln/*.h include/kiln/*.hpp
done

# host_array COMPILER ARGUMENTS: compiles KILN_IN(ARGUMENTS) on an array of two dimensions.
host_array() {
    "$1" "${strict[@]}" -x c -std=c99 - 2>&1 <<<"#include <kiln/kiln.h>
        int rank(void) { const float image[2][3] = {{0}}; return KILN_IN($2).rank; }"
}
for compiler in gcc clang; do
    host_array "$compiler" '&image[0][0], 2, 3'
    host_array "$compiler" 'image, 2'
    [[ $(host_array "$compiler" 'image, 2, 3') == *pass_the_first_element* ]] ||
        fail "KILN_IN takes rows for elements, and would read past the array."
done

[[ $(g++ "${strict[@]}" -x c++ -std=c++17 - 2>&1 <<<'#include <kiln/kiln.hpp>
    #include <vector>
    void put(kiln::module &module) { module.write("taps", std::vector<float>(8)); }') == *"not a container"* ]] ||
    fail "kiln::module::write takes a container, and would copy its pointers."

if clang -Iinclude -Wpadded -fsyntax-only include/kiln/kiln.h 2>&1 | grep "padding size of 'struct .*_desc'"; then
    fail "A later field would lie in that padding, which today's programs do not clear. Reorder the fields."
fi

describe include >"$work/today"
{
    nm -D --defined-only -j "$library"
    nm --extern-only --defined-only -j "${library%/*}/libkiln.a"
} | sed '/^KILN_[0-9]*$/d; /:$/d; /^$/d; s/@.*//' | sort -u >"$work/exported"
describe_headers include | sed -n 's/^function \([^:]*\):.*/\1/p' | sort | diff - "$work/exported" ||
    fail "The headers declare (<) and the libraries export (>) different names."

expect breaks context.h '/void kiln_context_destroy(/d'
expect breaks type.h 's/size_t kiln_type_size(/int kiln_type_size(/'
expect breaks type.h 's/^} kiln_dim;/int more; &/'
expect breaks type.h 's/^    KILN_BOOL,/KILN_MORE, &/'
expect breaks type.h 's/^    KILN_BOOL,/KILN_BOOL = 100,/'
expect breaks type.h 's/define KILN_MAX_RANK /&1/'
expect breaks status.h 's/void kiln_log_fn(/&int more, /'
expect breaks context.h 's/^    int device;/int more; &/'
expect breaks context.h 's/^    int device;/long device;/; s/^} kiln_context_desc;/void *more; &/'
expect keeps context.h 's/^} kiln_context_desc;/void *more; &/; s/^} kiln_device_info;/int more; &/'
expect keeps status.h 's/^} kiln_log_level;/, KILN_MORE & void kiln_more(void);/'

[[ ${2:-} != --accept ]] || cp "$work/today" cmake/kiln.abi
if lost include cmake/kiln.abi | grep .; then
    fail "Programs that were built against a release rely on those lines of cmake/kiln.abi."
fi
if comm -23 "$work/today" cmake/kiln.abi | grep .; then
    echo "Those are new since cmake/kiln.abi was written. At a release, run: $0 $1 --accept"
fi
