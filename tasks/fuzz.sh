# Runs libFuzzer on stable Rust, with the coverage flags that `cargo fuzz --sanitizer none` gives.

fuzz_targets=(archive code definition formats policy ptx records spec)

# The flags would rebuild every dependency, so the fuzzer has a target folder of its own. Naming the target keeps them
# from build scripts.
build_fuzzer() {
    local host flags=(--cfg fuzzing -Cdebug-assertions -Coverflow-checks -Cpasses=sancov-module) option
    for option in level=4 inline-8bit-counters pc-table trace-compares; do
        flags+=("-Cllvm-args=-sanitizer-coverage-$option")
    done
    host=$(rustc --print host-tuple)
    RUSTFLAGS=${flags[*]} CARGO_PROFILE_RELEASE_OPT_LEVEL=1 cargo build --release --locked -p kassay-fuzz \
        --features link --target "$host" --target-dir "$fuzz_folder" "$@"
    install "$fuzz_folder/$host/release/kassay-fuzz" "$fuzz_folder/"
}

# Keeps what it learns in the target's corpus, and an input that fails in found/.
run_fuzzer() {
    local corpus=$fuzz_folder/corpus/$1
    mkdir -p "$corpus" "$fuzz_folder/found"
    KASSAY_FUZZ=$1 KASSAY_CORPUS=$corpus "$fuzz_folder/kassay-fuzz" "$corpus" -max_total_time="$2" -max_len=65536 \
        -dict=fuzz/words.txt -timeout=30 -rss_limit_mb=1024 -print_final_stats=1 \
        -artifact_prefix="$fuzz_folder/found/$1-" "${@:3}"
}
