# Works out which packages and tools the tests of one name need, before anything is built.

need_all_test_tools() {
    need_toolkit
    need_hiprtc
    need_browser
    need_ssh
    need_slurm
}

# find_tests FILTER: sets test_files to the files that may hold such a test, and packages to cargo's options for them.
find_tests() {
    local name=${1%::} file folder path package
    [[ $name == *::* ]] && path=${name%::*} name=${name##*::}
    test_files=()
    while IFS= read -r file; do
        # A test's name is its module's path, which follows the file's, and its function's name.
        if [[ $file == *"$name"* ]] || grep -A1 -F '#[test]' "$file" | grep -qF -- "$name"; then
            [[ $file != *"${path:+${path%%::*}}"* ]] || test_files+=("$file")
        fi
    done < <(grep -rlF '#[test]' --include='*.rs' collector tests verifier)
    ((${#test_files[@]})) || stop "no test or module has '$1' in its name"
    for file in "${test_files[@]}"; do
        folder=${file/#tests\/end_to_end/collector}
        until [[ -f $folder/Cargo.toml ]]; do folder=${folder%/*}; done
        package=--package=$(sed -n '0,/^name = /s/^name = "\(.*\)"/\1/p' "$folder/Cargo.toml")
        [[ " ${packages[*]} " == *" $package "* ]] || packages+=("$package")
    done
    # The collector's dependencies take long to build, and with other packages chosen they would get other features.
    [[ ! " ${packages[*]} " =~ =kassay(-device|-host)?\  ]] || packages=()
}

need_tools_of_tests() {
    local file
    for file in "${test_files[@]}"; do
        case $file in
        tests/end_to_end/slurm.rs) need_slurm ;;&
        tests/end_to_end/*)
            # Every report is compared with the page's, and the tests share their helpers.
            need_browser
            ! grep -qE 'make_key|signing' "$file" || need_ssh
            need_toolkit
            ! grep -qiE '\bhip|_hip' "$file" || need_hiprtc
            ;;
        collector/device/*) need_toolkit && need_hiprtc ;;
        esac
    done
}
